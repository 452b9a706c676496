"""Which clips of a dataset are for training, validation and testing."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mpgcn_fast.data.lots import TEST_BELOW, VALIDATION_BELOW
from mpgcn_fast.data.store import SPLITS, ClipsOfRecordings, Dataset
from mpgcn_fast.errors import MpgcnError

HOW_TO_CHOOSE = (
    "choose the splits yourself, with a split column in the labels or with train/ and test/ folders"
)
Indices = NDArray[np.intp]

_SHARE_WITHOUT_LOTS = 0.15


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
    """Clips or recordings by split. The same dataset and fold always give the same answer."""
    if isinstance(dataset, ClipsOfRecordings):
        splits, owners = split_clips(dataset.recordings, fold), dataset.cuts["row"]
        return {name: np.flatnonzero(np.isin(owners, rows)) for name, rows in splits.items()}
    split = dataset.rows["split"].copy()
    train, val, test = range(len(SPLITS))
    if fold is not None:
        split[dataset.rows["fold"] == fold] = test
    if dataset.draws_validation:
        # A recording has the classes of its clips, which all have its lot.
        owners = dataset.cuts["row"] if dataset.info.recordings else np.arange(len(dataset))
        is_free = split[owners] == train
        owners, rows = owners[is_free], dataset.as_clips().rows[is_free]
        if dataset.has_lots:
            held = _held_out(rows["label"], dataset.lots[owners], not (split == test).any())
        else:
            held = _held_out_without_lots(rows)
        split[owners[held]] = val
    return {name: np.flatnonzero(split == number) for number, name in enumerate(SPLITS)}


def _held_out(labels: NDArray[Any], lots: NDArray[np.float64], needs_some: bool) -> Indices:
    """The clips whose lots are for validation, unless a class would be left with none to learn.

    If there are none and it `needs_some`, the lowest lot stands in. A source that is added later
    can only take that one's place, so it moves no learnt clip.
    """
    held = (lots >= TEST_BELOW) & (lots < VALIDATION_BELOW)
    unlearnt = np.isin(labels, np.setdiff1d(labels, labels[~held]))
    held &= ~np.isin(lots, lots[unlearnt])
    if needs_some and not held.any():
        for lot in np.unique(lots):
            if np.isin(labels, labels[lots != lot]).all():
                return np.flatnonzero(lots == lot)
    return np.flatnonzero(held)


def _held_out_without_lots(rows: NDArray[Any]) -> Indices:
    """For version 1 and complete datasets: a draw among all sources, never most of any class."""
    labels = rows["label"]
    owners = np.where(rows["source"] >= 0, rows["source"], -1 - np.arange(len(rows)))
    order = np.argsort(owners, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(owners[order])) + 1)
    spare = np.bincount(labels) // 2
    held: list[int] = []
    # RandomState's stream is frozen, so no later NumPy moves a stored model's validation clips.
    for group in np.random.RandomState(0).permutation(len(groups)):
        if len(held) >= _SHARE_WITHOUT_LOTS * len(labels):
            break
        taken = np.bincount(labels[groups[group]], minlength=len(spare))
        if (taken <= spare).all():
            spare -= taken
            held.extend(groups[group])
    return np.array(held, np.intp)
