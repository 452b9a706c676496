"""Which clips of a dataset are for training, validation and testing."""

import numpy as np
from numpy.typing import NDArray

from mpgcn_fast.data.store import SPLITS, Dataset
from mpgcn_fast.errors import MpgcnError

Indices = NDArray[np.intp]

VALIDATION_SHARE = 0.15


def folds_of(dataset: Dataset) -> list[int]:
    return [int(fold) for fold in np.unique(dataset.rows["fold"]) if fold]


def choose_fold(dataset: Dataset, fold: int | None) -> int | None:
    """The fold to test on: the one asked for, else the first, or None where there are none."""
    folds = folds_of(dataset)
    if fold is None:
        return folds[0] if folds else None
    if fold not in folds:
        has = f"its folds are {folds}" if folds else "it has none, so leave out --fold"
        raise MpgcnError(f"{dataset.path} has no fold {fold}; {has}")
    return fold


def split_clips(dataset: Dataset, fold: int | None) -> dict[str, Indices]:
    """Clips by split. The same dataset and fold always give the same answer."""
    split = dataset.rows["split"].copy()
    train, val, test = range(len(SPLITS))
    if fold is not None:
        split[dataset.rows["fold"] == fold] = test
    if not (split == val).any():
        split[_held_out(dataset, np.flatnonzero(split == train))] = val
    return {name: np.flatnonzero(split == number) for number, name in enumerate(SPLITS)}


def _held_out(dataset: Dataset, clips: Indices) -> Indices:
    """Whole sources, about VALIDATION_SHARE of the clips, never most of any class."""
    rows = dataset.rows[clips]
    owner = np.where(rows["source"] >= 0, rows["source"], -1 - np.arange(len(clips)))
    order = np.argsort(owner, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(owner[order])) + 1)
    classes = len(dataset.info.classes)
    spare = np.bincount(rows["label"], minlength=classes) // 2
    held: list[int] = []
    # RandomState's stream is frozen, so no later NumPy moves a stored model's validation clips.
    for group in np.random.RandomState(0).permutation(len(groups)):
        if len(held) >= VALIDATION_SHARE * len(clips):
            break
        taken = np.bincount(rows["label"][groups[group]], minlength=classes)
        if (taken <= spare).all():
            spare -= taken
            held.extend(groups[group])
    return clips[held]
