"""Datasets: the store, labels and splits, and making them from videos and pose files."""

from mpgcn_fast.clips.clip import Clip
from mpgcn_fast.data.store import Dataset, DatasetInfo, LabelledClip, LabelledEvent
from mpgcn_fast.data.writing import write_dataset
from mpgcn_fast.skeleton import Fact, Layout, SceneObject, Skeleton

__all__ = [
    "Clip",
    "Dataset",
    "DatasetInfo",
    "Fact",
    "LabelledClip",
    "LabelledEvent",
    "Layout",
    "SceneObject",
    "Skeleton",
    "write_dataset",
]
