"""From what the user asked for to the model, settings and clips that a run starts with."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mpgcn_fast.data.batches import require_fit
from mpgcn_fast.data.learnt import Unseen, remember
from mpgcn_fast.data.splits import HOW_TO_CHOOSE, Indices, choose_fold, split_clips
from mpgcn_fast.data.store import Dataset
from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.model.girn_spec import GirnSpec
from mpgcn_fast.model.model_file import read_model
from mpgcn_fast.model.presets import preset
from mpgcn_fast.model.spec import ModelSpec
from mpgcn_fast.model.task import Origin, Task
from mpgcn_fast.nn.continuous import ContinuousMPGCN
from mpgcn_fast.nn.storage import Module, build, from_stored, load
from mpgcn_fast.notes import say
from mpgcn_fast.skeleton import Layout
from mpgcn_fast.training.checkpoint import Checkpoint, Progress, TrainedSpec
from mpgcn_fast.training.chunks import Chunks
from mpgcn_fast.training.config import Config, configure, setting_for_clips, states_main_blocks
from mpgcn_fast.training.defaults import (
    GIRN_PRESET,
    at_least_medium,
    fine_tuning_defaults,
    girn_paper_defaults,
    our_defaults,
    paper_defaults,
    with_width,
)
from mpgcn_fast.training.recordings import continuous_spec

NORM_CHUNKS = 32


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
    model: str | None = None  # by default the preset's, --init's, or by the dataset
    width: str | None = None


def start_run(dataset: Dataset, request: Request) -> tuple[Module, Progress]:
    if request.preset and request.init:
        raise MpgcnError("--init takes its architecture from that model, so leave out --preset")
    fold = choose_fold(dataset, request.fold)
    splits = _splits_to_use(dataset, fold)
    clips = splits["train"]
    if dataset.drew_only_tests:
        say(
            f"{dataset.path}: every source drew the test split, so they are learnt and this model "
            "will not be scored on them. Add sources to have a test."
        )
    if not len(clips):
        raise MpgcnError(f"{dataset.path} has no training clips; add sources, or {HOW_TO_CHOOSE}")
    dataset.require_intact()
    info = dataset.info
    source = load(request.init) if request.init else None
    config = _configured(_defaults(dataset, clips, request, source), request)
    if request.model not in (None, config.network.kind):
        raise MpgcnError(f"that preset or --init model is not a {request.model}; leave out --model")
    layout = source.spec.layout if source else info.layout
    layout = layout.reduced(config.input.objects, config.input.confidence)
    if source:
        _require_unseen(source.spec, dataset, fold, splits, config.train.validation)
    saw_validation = not config.train.validation
    origin = Origin(
        _preset_name(request),
        dataset.fingerprint,
        info.description,
        fold,
        saw_validation,
        dataset.has_lots,
    )
    if source:
        origin = origin.inheriting(source.spec.origin)
    spec: TrainedSpec
    if config.network.kind == "continuous":
        spec = continuous_spec(dataset, clips, layout, config, origin, source and source.spec)
    else:
        spec = _clip_spec(dataset, layout, config, origin)
    progress = Progress(spec, config)
    if spec.kind != "continuous":
        used = np.concatenate(run_clips(dataset, progress))
        require_fit(dataset.seen_as(layout), used, config.clip)
    progress = _remembering(dataset, progress)
    torch.manual_seed(config.train.seed)
    model = build(progress.spec)
    if source:
        _take_weights(source, model)
    elif isinstance(model, ContinuousMPGCN):
        chunks = Chunks(dataset.seen_as(layout), clips, model.spec, config)
        sample = chunks.batch(NORM_CHUNKS, np.random.default_rng(config.train.seed))
        model.measure_inputs(*map(torch.from_numpy, (sample.poses, sample.objects, sample.facts)))
    return model, progress


def kind_to_train(dataset: Dataset, request: Request, saved: Checkpoint | None) -> str:
    """That of whatever the run starts from, or else the one that suits the dataset."""
    kind = request.model or ("continuous" if dataset.info.recordings else "mpgcn")
    if saved:
        kind = saved.progress.spec.kind
    elif request.init:
        kind = read_model(request.init).spec.to_fine_tune().kind
    elif request.preset:
        kind = "girn" if _preset_name(request) == GIRN_PRESET else "mpgcn"
    elif kind == "continuous" and not request.model:
        kind = "mpgcn" if setting_for_clips(request.config, request.overrides) else kind
    if kind == "continuous" and not dataset.info.recordings:
        raise MpgcnError(
            f"a continuous model learns from whole recordings, and {dataset.path} holds clips; "
            "import the recordings with --labels"
        )
    return kind


def _clip_spec(dataset: Dataset, layout: Layout, config: Config, origin: Origin) -> TrainedSpec:
    info, network = dataset.info, config.network
    if config.train.person_loss and not info.person_classes:
        raise MpgcnError(f"train.person_loss needs person labels, and {dataset.path} has none")
    spec_type: Any = GirnSpec if network.kind == "girn" else ModelSpec
    return spec_type(
        *(layout, info.classes, config.clip, network),
        origin=origin,
        person_classes=info.person_classes if config.train.person_loss else (),
        background=info.background,
        detectors=info.detectors,
    )


def _splits_to_use(dataset: Dataset, fold: int | None) -> dict[str, Indices]:
    """Drawn test clips are learnt if there are no others. The model remembers, so none leaks."""
    splits = split_clips(dataset, fold)
    if dataset.drew_only_tests:
        splits["train"], splits["test"] = splits["test"], splits["train"]
    return splits


def _preset_name(request: Request) -> str | None:
    if request.preset is None:
        return None
    is_girn = request.preset.lower() == GIRN_PRESET
    return GIRN_PRESET if is_girn else preset(request.preset).origin.preset


def _defaults(dataset: Dataset, clips: Indices, request: Request, source: Module | None) -> Config:
    if source:
        start = source.spec.to_fine_tune()
        return fine_tuning_defaults(start, our_defaults(dataset, clips, start.kind))
    if (name := _preset_name(request)) == GIRN_PRESET:
        return girn_paper_defaults(our_defaults(dataset, clips, "girn"))
    ours = our_defaults(dataset, clips, kind_to_train(dataset, request, None))
    if states_main_blocks(request.config, request.overrides):
        ours = at_least_medium(ours)
    return paper_defaults(preset(name), ours) if name else ours


def _configured(base: Config, request: Request) -> Config:
    sized = with_width(base, request.width) if request.width else base
    return configure(sized, request.config, request.overrides)


def resume_run(dataset: Dataset, request: Request, saved: Checkpoint) -> tuple[Module, Progress]:
    """The run's own settings hold. Options may repeat them, but not change them."""
    progress, origin = saved.progress, saved.progress.spec.origin
    if origin.dataset != dataset.fingerprint or dataset.validates_otherwise(origin.drawn_by_lots):
        raise MpgcnError(f"the run was started on another dataset than {dataset.path}")
    before, now = (
        asdict(progress.config),
        asdict(_configured(progress.config, request)),
    )
    changed = [f"{s}.{key}" for s in before for key in before[s] if before[s][key] != now[s][key]]
    if request.fold not in (None, origin.fold):
        changed.append("--fold")
    if _preset_name(request) not in (None, origin.preset):
        changed.append("--preset")
    if request.model not in (None, progress.spec.kind):
        changed.append("--model")
    if changed:
        raise MpgcnError(
            f"a resumed run cannot change {changed[0]}; start another, perhaps with --init"
        )
    dataset.require_intact()
    if origin.memory is None:  # version 1
        progress = _remembering(dataset, progress)
    return from_stored(replace(saved, progress=progress).model), progress


def run_clips(dataset: Dataset, progress: Progress) -> tuple[Indices, Indices]:
    """The clips to train on and to validate on. The test clips are never read."""
    splits = _splits_to_use(dataset, progress.spec.origin.fold)
    if progress.config.train.validation:
        return splits["train"], splits["val"]
    return np.union1d(splits["train"], splits["val"]), splits["val"][:0]


def _remembering(dataset: Dataset, progress: Progress) -> Progress:
    spec = progress.spec
    memory = remember(dataset.seen_as(spec.layout), run_clips(dataset, progress)[0])
    origin = spec.origin.inheriting(Origin(memory=memory))
    return replace(progress, spec=replace(spec, origin=origin))


def _require_unseen(
    source: Task, dataset: Dataset, fold: int | None, splits: dict[str, Indices], validates: bool
) -> None:
    who = "the --init model"
    Unseen(dataset, fold, "test", splits["test"]).require(source, who, "start from another model")
    if validates and len(splits["val"]):
        fix = "start from another model, or add --set train.validation=false"
        Unseen(dataset, fold, "val", splits["val"]).require(source, who, fix)


def _take_weights(source: Module, model: Module) -> None:
    """Everything but the classifiers, and of those the rows of the classes that both have."""
    old, new = source.spec.to_fine_tune(), model.spec.to_fine_tune()
    if old.fixed_by_weights != new.fixed_by_weights:
        raise MpgcnError(
            "fine-tuning cannot change the network's settings, its input, clip.people or a GIRN's "
            "clip.frames"
        )
    weights = source.state_dict()
    classes_of = {
        parameter: (getattr(old, field), getattr(new, field))
        for field, layer in zip(("classes", "person_classes"), model.classifiers(), strict=True)
        for parameter in (layer.parameters() if layer else ())
    }
    with torch.no_grad():
        for name, tensor in model.state_dict(keep_vars=True).items():
            if name in weights and tensor in classes_of:
                before, now = classes_of[tensor]
                for shared in set(before) & set(now):
                    tensor[now.index(shared)] = weights[name][before.index(shared)]
            elif name in weights:  # all but a person head that the source lacks
                tensor.copy_(weights[name])
