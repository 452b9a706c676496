"""The real datasets, from a folder with `volleyball/`, `sbu/`, `fights/` and `football/`."""

from dataclasses import replace
from pathlib import Path

import numpy as np

import mpgcn_fast as mpgcn
from benchmarks.accuracy import fights
from mpgcn_fast.data import Dataset, write_dataset
from mpgcn_fast.data.splits import choose_fold, split_clips


def dataset_of(name: str, data: Path, output: Path) -> Dataset:
    """It is imported into `output` the first time."""
    path = output / name
    if Dataset.is_at(path):
        return Dataset(path)
    if name == "fights":
        return write_dataset(path, fights.INFO, fights.clips(data / "fights"))
    if name == "fight-recordings":
        info = replace(fights.INFO, recordings=True)
        return write_dataset(path, info, fights.recordings(data / "fights"))
    if name == "football":
        plays, labels = data / name / "plays", data / name / "events.csv"
        return mpgcn.import_dataset("csv", plays, path, labels=labels, fps=10)
    return mpgcn.import_dataset(name, data / name, path, boxes=name == "volleyball")


def with_few_labels(dataset: Dataset, count: int, seed: int, path: Path) -> Dataset:
    """The first fold's test clips, and so many training clips of each class."""
    if Dataset.is_at(path):
        return Dataset(path)
    splits, labels = split_clips(dataset, choose_fold(dataset, None)), dataset.rows["label"]
    pool = np.random.default_rng(seed).permutation(splits["train"])
    few = np.concatenate([pool[labels[pool] == label][:count] for label in np.unique(labels)])
    clips = [replace(dataset[index], split="train", fold=0) for index in few]
    clips += [replace(dataset[index], split="test", fold=0) for index in splits["test"]]
    return write_dataset(path, dataset.info, clips)
