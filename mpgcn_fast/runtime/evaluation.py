"""Scoring models on a dataset."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from mpgcn_fast.data.clip import Floats
from mpgcn_fast.data.fitting import fit_batch
from mpgcn_fast.data.splits import Indices, choose_fold, folds_of, split_clips
from mpgcn_fast.data.store import SPLITS, Dataset
from mpgcn_fast.errors import MpgcnError, unknown
from mpgcn_fast.runtime.recognizer import CHUNK_CLIPS, Recognizer
from mpgcn_fast.runtime.spec import ModelSpec


@dataclass(frozen=True, eq=False)
class Scores:
    classes: tuple[str, ...]
    confusion: NDArray[np.int64]  # [true, predicted]

    @property
    def clips(self) -> int:
        return int(self.confusion.sum())

    @property
    def mca(self) -> float:
        """The share of clips that are right."""
        return int(self.confusion.trace()) / self.clips

    @property
    def mpca(self) -> float:
        """The mean of that share over the classes that occur."""
        counts = self.confusion.sum(axis=1)
        return float(np.mean(self.confusion.diagonal()[counts > 0] / counts[counts > 0]))

    def as_dict(self) -> dict[str, Any]:
        summary = {"mca": self.mca, "mpca": self.mpca, "clips": self.clips}
        return summary | {"classes": self.classes, "confusion": self.confusion.tolist()}


def count_confusion(
    labels: NDArray[Any], predicted: NDArray[Any], classes: int
) -> NDArray[np.int64]:
    cells = labels.astype(np.int64) * classes + predicted
    return np.bincount(cells, minlength=classes * classes).reshape(classes, classes)


def evaluate(
    recognizers: Sequence[Recognizer],
    dataset: Dataset,
    split: str = "test",
    fold: int | None = None,
) -> Scores:
    """Several models are fused by adding their logits. With no fold, the models' own is used."""
    specs = [recognizer.spec for recognizer in recognizers]
    classes = specs[0].classes
    for spec in specs:
        spec.layout.require_same(dataset.info.layout, str(dataset.path))
        if spec.classes != classes:
            raise MpgcnError("models can be fused only if they have the same classes")
    fold = fold_to_score(specs, dataset, split, fold)
    clips = split_clips(dataset, fold)[split]
    if not len(clips):
        raise MpgcnError(f"{dataset.path} has no {split} clips; choose another --split")
    present, places = np.unique(dataset.rows["label"][clips], return_inverse=True)
    names = [dataset.info.classes[label] for label in present]
    if foreign := [name for name in names if name not in classes]:
        raise MpgcnError(
            f"{dataset.path} has the class {foreign[0]!r}, which the model does not know"
        )
    labels = np.array([classes.index(name) for name in names])[places]
    predicted = _predict(recognizers, dataset, clips)
    return Scores(classes, count_confusion(labels, predicted, len(classes)))


def fold_to_score(
    specs: Sequence[ModelSpec], dataset: Dataset, split: str, fold: int | None
) -> int | None:
    """Refuses a split or fold that would pass off training clips as unseen ones."""
    if split not in SPLITS:
        raise unknown("split", split, SPLITS)
    origins = [spec.origin for spec in specs if spec.origin.dataset == dataset.fingerprint]
    if fold is None and specs[0].origin.fold in folds_of(dataset):
        fold = specs[0].origin.fold  # even if the dataset has since been imported again
    fold = choose_fold(dataset, fold)
    for origin in origins:
        if origin.fold != fold:
            raise MpgcnError(
                f"a model was trained for fold {origin.fold}, so it has learnt the test clips of "
                f"fold {fold}; train one with --fold {fold}"
            )
        if split == "val" and origin.trained_on_validation:
            raise MpgcnError("a model was trained on the validation clips too; use --split test")
    return fold


def _predict(
    recognizers: Sequence[Recognizer], dataset: Dataset, clips: Indices
) -> NDArray[np.intp]:
    def fit(start: int) -> list[tuple[Floats, Floats]]:
        chunk = clips[start : start + CHUNK_CLIPS]
        return [fit_batch(dataset, chunk, recognizer.spec.clip) for recognizer in recognizers]

    predicted = []
    # The engine releases the GIL, so the next chunk is read while it runs.
    with (
        ThreadPoolExecutor(1) as reader,
        tqdm(total=len(clips), unit="clip", leave=False, disable=None) as bar,
    ):
        coming = reader.submit(fit, 0)
        for end in range(CHUNK_CLIPS, len(clips) + CHUNK_CLIPS, CHUNK_CLIPS):
            batches = coming.result()
            if end < len(clips):
                coming = reader.submit(fit, end)
            logits = np.sum(
                [r.logits(*b) for r, b in zip(recognizers, batches, strict=True)], axis=0
            )
            predicted.append(logits.argmax(axis=1))
            bar.update(len(logits))
    return np.concatenate(predicted)
