"""Scoring models on a dataset."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from mpgcn_fast.clips.clip import Floats
from mpgcn_fast.data.batches import FittedBatch, fit_batch
from mpgcn_fast.data.learnt import Unseen
from mpgcn_fast.data.splits import HOW_TO_CHOOSE, Indices, choose_fold, folds_of, split_clips
from mpgcn_fast.data.store import SPLITS, Dataset
from mpgcn_fast.errors import MpgcnError, unknown
from mpgcn_fast.evaluation.scores import Scores, count_confusion, top_accuracy
from mpgcn_fast.model.task import Task
from mpgcn_fast.model.weighting import require_shares
from mpgcn_fast.notes import say
from mpgcn_fast.recognition.runner import CHUNK_CLIPS, Runner

CLIPS_WITH_FEATURES = 8  # at once, since features are large


@dataclass(frozen=True, eq=False)
class Answers:
    """What a model says of some clips of a dataset."""

    dataset: Dataset
    clips: Indices
    classes: tuple[str, ...]
    logits: Floats
    people: Scores | None = None
    embeddings: Floats | None = None

    @property
    def labels(self) -> NDArray[np.intp]:
        names = self.dataset.info.classes
        return _renumbered(
            self.dataset.rows["label"][self.clips], names, self.classes, self.dataset
        )

    def scores(self) -> Scores:
        labels, merged = self.labels, self.dataset.info.merged_classes
        confusion = count_confusion(labels, self.logits.argmax(axis=1), len(self.classes))
        known = tuple(pair for pair in merged if set(pair) <= set(self.classes))
        return Scores(
            self.classes, confusion, top_accuracy(labels, self.logits), known, self.people
        )


def scores_of(
    recognizers: Sequence[Runner],
    dataset: Dataset,
    split: str = "test",
    fold: int | None = None,
) -> Scores:
    """Several models are fused by adding their logits. With no fold, the models' own is used."""
    specs, dataset = [each.spec for each in recognizers], dataset.as_clips()
    clips = clips_to_score(specs, dataset, split, fold_to_score(specs[0], dataset, fold))
    return fused([answer(each, dataset, clips) for each in recognizers]).scores()


def fused(answers: Sequence[Answers], shares: Sequence[float] = ()) -> Answers:
    """A weighted sum of logits. Individual actions and embeddings are the first model's."""
    shares = tuple(shares) or (1.0,) * len(answers)
    require_shares(shares, len(answers))
    if any(each.classes != answers[0].classes for each in answers):
        raise MpgcnError("models can be fused only if they have the same classes")
    parts = [share * each.logits for share, each in zip(shares, answers, strict=True)]
    return replace(answers[0], logits=np.sum(parts, axis=0))


def usual_split(dataset: Dataset) -> str:
    """The test clips. A few sources may have drawn none, and then the validation clips serve."""
    splits = split_clips(dataset, choose_fold(dataset, None))
    if len(splits["test"]) or not len(splits["val"]):
        return "test"
    say(f"{dataset.path} has no test clips, so its validation clips are scored.")
    return "val"


def fold_to_score(spec: Task, dataset: Dataset, fold: int | None) -> int | None:
    if fold is None and spec.origin.fold in folds_of(dataset):
        fold = spec.origin.fold  # even if the dataset has since been imported again
    return choose_fold(dataset, fold)


def clips_to_score(
    specs: Sequence[Task], dataset: Dataset, split: str, fold: int | None
) -> Indices:
    """Refuses a split or fold that would pass off training clips as unseen ones."""
    if split not in SPLITS:
        raise unknown("split", split, SPLITS)
    clips = split_clips(dataset, fold)[split]
    if not len(clips):
        raise MpgcnError(
            f"{dataset.path} has no {split} {dataset.holds}; use another --split, add sources, "
            f"or {HOW_TO_CHOOSE}"
        )
    dataset.require_intact()
    if split == "train":
        return clips
    fix = "train a model on this dataset" if split == "test" else "use --split test"
    if dataset.drew_only_tests:
        fix = f"add sources, or {HOW_TO_CHOOSE}, and train again"
    for spec in specs:
        Unseen(dataset, fold, split, clips).require(spec, "the model", fix)
    origins = [spec.origin for spec in specs]
    if any(not o.memory and o.dataset not in (None, dataset.fingerprint) for o in origins):
        say(
            "This model is from a release that did not record its training clips, and learnt "
            "another dataset. If the two share recordings, train it again."
        )
    return clips


def answer(recognizer: Runner, dataset: Dataset, clips: Indices, embed: bool = False) -> Answers:
    spec, actions = recognizer.spec, dataset.info.person_classes
    seen = dataset.seen_as(spec.layout)
    _renumbered(dataset.rows["label"][clips], dataset.info.classes, spec.classes, dataset)
    known = recognizer.person_classes if set(actions) <= set(recognizer.person_classes) else ()
    people = bool(actions and known)
    size = CLIPS_WITH_FEATURES if embed else CHUNK_CLIPS

    def fit(start: int) -> FittedBatch:
        return fit_batch(seen, clips[start : start + size], spec.clip)

    logits, embeddings, confusion = [], [], np.zeros((len(known), len(known)), np.int64)
    # The engine releases the GIL, so the next chunk is read while it runs.
    with (
        ThreadPoolExecutor(1) as reader,
        tqdm(total=len(clips), unit="clip", leave=False, disable=None) as bar,
    ):
        coming = reader.submit(fit, 0)
        for end in range(size, len(clips) + size, size):
            batch = coming.result()
            if end < len(clips):
                coming = reader.submit(fit, end)
            out = recognizer.outputs(batch.poses, batch.objects, features=embed, people=people)
            logits.append(out.logits)
            if out.features is not None:
                embeddings.append(out.features.mean(axis=(1, 2)))
            if out.person_logits is not None:
                labelled = batch.person_labels >= 0
                labels = _renumbered(batch.person_labels[labelled], actions, known, dataset)
                predicted = out.person_logits[labelled].argmax(axis=1)
                confusion += count_confusion(labels, predicted, len(known))
            bar.update(len(out.logits))
    return Answers(
        dataset,
        clips,
        spec.classes,
        np.concatenate(logits),
        Scores(known, confusion) if confusion.any() else None,
        np.concatenate(embeddings) if embed else None,
    )


def _renumbered(
    labels: NDArray[Any], names: Sequence[str], classes: Sequence[str], dataset: Dataset
) -> NDArray[np.intp]:
    """From the dataset's numbers to the model's, by name."""
    place = {name: number for number, name in enumerate(classes)}
    numbers = np.array([place.get(name, -1) for name in names], np.intp)[labels]
    if (numbers < 0).any():
        foreign = names[labels[numbers.argmin()]]
        raise MpgcnError(f"{dataset.path} has the class {foreign!r}, which the model does not know")
    return numbers
