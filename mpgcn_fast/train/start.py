"""From what the user asked for to the model, settings and clips that a run starts with."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch

from mpgcn_fast.data.fitting import require_fit
from mpgcn_fast.data.splits import Indices, choose_fold, split_clips
from mpgcn_fast.data.store import Dataset
from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.nn.mpgcn import MPGCN
from mpgcn_fast.nn.storage import from_stored, load
from mpgcn_fast.runtime.presets import preset
from mpgcn_fast.runtime.spec import ModelSpec, Origin
from mpgcn_fast.train.checkpoint import Checkpoint, Progress
from mpgcn_fast.train.config import configure
from mpgcn_fast.train.defaults import fine_tuning_defaults, our_defaults, paper_defaults


@dataclass(frozen=True)
class Request:
    """The options of `mpgcn train`."""

    preset: str | None = None
    config: Path | None = None
    overrides: tuple[str, ...] = ()
    fold: int | None = None
    init: Path | None = None
    resume: bool = False
    device: str = "auto"


def start_run(dataset: Dataset, request: Request) -> tuple[MPGCN, Progress]:
    if request.preset and request.init:
        raise MpgcnError("--init takes its architecture from that model, so leave out --preset")
    fold = choose_fold(dataset, request.fold)
    clips = split_clips(dataset, fold)["train"]
    if not len(clips):
        raise MpgcnError(f"{dataset.path} has no training clips")
    info = dataset.info
    paper = preset(request.preset) if request.preset else None
    source = load(request.init) if request.init else None
    config = paper_defaults(paper) if paper else our_defaults(dataset, clips)
    if source:
        source.spec.layout.require_same(info.layout, str(dataset.path))
        _require_unseen_test_clips(source.spec.origin, dataset, fold)
        config = fine_tuning_defaults(source.spec, config)
    config = configure(config, request.config, request.overrides)
    origin = Origin(
        paper.origin.preset if paper else None,
        dataset.fingerprint,
        info.description,
        fold,
        trained_on_validation=not config.train.validation,
    )
    spec = ModelSpec(info.layout, info.classes, config.clip, config.network, origin)
    progress = Progress(spec, config)
    require_fit(dataset, np.concatenate(run_clips(dataset, progress)), config.clip)
    torch.manual_seed(config.train.seed)
    model = MPGCN(spec)
    if source:
        _take_weights(source, model)
    return model, progress


def resume_run(dataset: Dataset, request: Request, saved: Checkpoint) -> tuple[MPGCN, Progress]:
    """The run's own settings hold. Options may repeat them, but not change them."""
    progress, origin = saved.progress, saved.progress.spec.origin
    if origin.dataset != dataset.fingerprint:
        raise MpgcnError(f"the run was started on another dataset than {dataset.path}")
    before, now = (
        asdict(progress.config),
        asdict(configure(progress.config, request.config, request.overrides)),
    )
    changed = [f"{s}.{key}" for s in before for key in before[s] if before[s][key] != now[s][key]]
    if request.fold not in (None, origin.fold):
        changed.append("--fold")
    if request.preset and preset(request.preset).origin.preset != origin.preset:
        changed.append("--preset")
    if changed:
        raise MpgcnError(
            f"a resumed run cannot change {changed[0]}; start another, perhaps with --init"
        )
    return from_stored(saved.model), progress


def run_clips(dataset: Dataset, progress: Progress) -> tuple[Indices, Indices]:
    """The clips to train on and to validate on. The test clips are never read."""
    splits = split_clips(dataset, progress.spec.origin.fold)
    if progress.config.train.validation:
        return splits["train"], splits["val"]
    return np.union1d(splits["train"], splits["val"]), splits["val"][:0]


def _require_unseen_test_clips(source: Origin, dataset: Dataset, fold: int | None) -> None:
    if source.dataset == dataset.fingerprint and source.fold != fold:
        raise MpgcnError(
            f"the --init model has learnt the test clips of fold {fold}; add --fold {source.fold}"
        )


def _take_weights(source: MPGCN, model: MPGCN) -> None:
    """Everything but the classifier, and of that the rows of the classes that both have."""
    old, new = source.spec, model.spec
    if len({(spec.network, spec.clip.people, tuple(spec.layout.bones)) for spec in (old, new)}) > 1:
        raise MpgcnError(
            "fine-tuning cannot change the network's settings, the bones or clip.people"
        )
    shared = [name for name in new.classes if name in old.classes]
    rows_from, rows_to = ([spec.classes.index(name) for name in shared] for spec in (old, new))
    weights = source.state_dict()
    for name, tensor in model.state_dict().items():
        if name.startswith("classifier."):
            tensor[rows_to] = weights[name][rows_from]
        else:
            tensor.copy_(weights[name])
