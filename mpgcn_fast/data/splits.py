"""Which clips of a dataset are for training, validation and testing."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mpgcn_fast.data.store import SPLITS, Dataset
from mpgcn_fast.errors import MpgcnError

Indices = NDArray[np.intp]

VALIDATION_SHARE = 0.15


def folds_of(dataset: Dataset) -> list[int]:
    return [int(fold) for fold in np.unique(dataset.rows["fold"]) if fold]


def fold_folder(fold: object) -> str:
    """Where a cross-validation keeps that fold's run."""
    return f"fold-{fold}"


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
        clips = np.flatnonzero(split == train)
        rows = dataset.rows[clips]
        owners = np.where(rows["source"] >= 0, rows["source"], -1 - np.arange(len(clips)))
        split[clips[held_out(rows["label"], owners, VALIDATION_SHARE)]] = val
    return {name: np.flatnonzero(split == number) for number, name in enumerate(SPLITS)}


def held_out(labels: NDArray[Any], owners: NDArray[Any], share: float) -> Indices:
    """Whole owners' clips, about `share` of all, never most of any class."""
    order = np.argsort(owners, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(owners[order])) + 1)
    spare = np.bincount(labels) // 2
    held: list[int] = []
    # RandomState's stream is frozen, so no later NumPy moves a stored model's validation clips.
    for group in np.random.RandomState(0).permutation(len(groups)):
        if len(held) >= share * len(labels):
            break
        taken = np.bincount(labels[groups[group]], minlength=len(spare))
        if (taken <= spare).all():
            spare -= taken
            held.extend(groups[group])
    return np.array(held, np.intp)
