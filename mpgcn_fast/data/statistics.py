"""What a dataset's detections are like, and what a model's slots would keep of them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mpgcn_fast.clips.clip import Ids, visible
from mpgcn_fast.clips.fitting import ClipFormat, occupants_of
from mpgcn_fast.data.splits import Indices, folds_of, split_clips
from mpgcn_fast.data.store import SPLITS, Dataset

SAMPLED_CLIPS = 2000
SAMPLED_FRAMES = 100_000


@dataclass(frozen=True)
class Statistics:
    clips: int  # how many were looked at
    people: NDArray[np.int64]  # in each frame
    dropped: float  # the share of the detections that get no slot
    track_frames: NDArray[np.int64]  # in which each track was seen
    unbroken_frames: float  # the mean run of one track in one slot
    objects_missing: list[float]


def sample_clips(dataset: Dataset, clips: Indices, most: int = SAMPLED_CLIPS) -> list[int]:
    """Evenly spread, and few enough to read in a moment."""
    frames = int(dataset.rows["frames"][clips].sum())
    step = max(-(-len(clips) // most), -(-frames // SAMPLED_FRAMES))
    return clips[::step].tolist()


def people_in_frames(dataset: Dataset, index: int) -> NDArray[np.bool_]:
    return np.asarray(visible(dataset.clip(index).poses, dataset.info.layout.axes).any(axis=2))


def unbroken_runs(identities: Ids) -> NDArray[np.int64]:
    """The length of each run of one identity in one slot. `identities` is [frames, slots]."""
    walled = np.pad(identities.T, ((0, 0), (1, 1)), constant_values=-1).ravel()
    changes = np.flatnonzero(np.diff(walled)) + 1
    return np.diff(changes)[walled[changes[:-1]] >= 0]


def in_slots(values: Ids, occupants: Ids) -> Ids:
    """Each slot's entry of `values` [frames, people], and -1 for an empty one."""
    return np.take_along_axis(np.pad(values, ((0, 0), (0, 1)), constant_values=-1), occupants, 1)


def measure(dataset: Dataset, form: ClipFormat) -> Statistics:
    layout, sample = dataset.info.layout, sample_clips(dataset, np.arange(len(dataset)))
    people, tracks, runs, kept, missing = [], [], [], 0, []
    for index in sample:
        clip, seen = dataset.clip(index), people_in_frames(dataset, index)
        assert clip.objects is not None
        given = np.arange(seen.shape[1]) if clip.tracks is None else clip.tracks
        ids, occupants = (
            np.where(seen, given, -1).astype(np.int32),
            occupants_of(clip, layout, form),
        )
        people.append(seen.sum(axis=1))
        tracks.append(np.unique(ids[ids >= 0], return_counts=True)[1])
        runs.append(unbroken_runs(in_slots(ids, occupants)))
        kept += int((in_slots(seen.astype(np.int32), occupants) > 0).sum())
        missing.append(~visible(clip.objects, layout.axes))
    counts, lengths = np.concatenate(people), np.concatenate(runs)
    return Statistics(
        len(sample),
        counts,
        1 - kept / counts.sum() if counts.any() else 0.0,
        np.concatenate(tracks),
        float(lengths.mean()) if len(lengths) else 0.0,
        np.concatenate(missing).mean(axis=0).tolist(),
    )


def class_counts(dataset: Dataset) -> NDArray[np.int64]:
    """Clips or events, [classes, splits]. An event that names several people counts once."""
    splits = dataset.rows["split"].copy()
    if not folds_of(dataset):  # with folds, each has its own validation clips
        splits[split_clips(dataset, None)["val"]] = SPLITS.index("val")
    labels = dataset.rows["label"]
    if dataset.info.recordings:
        events = np.unique(dataset.event_rows[["row", "label", "start", "end"]])
        labels, splits = events["label"], splits[events["row"]]
    counts = np.zeros((len(dataset.info.classes), len(SPLITS)), np.int64)
    np.add.at(counts, (labels, splits), 1)
    return counts


def shared_sources(dataset: Dataset) -> dict[str, list[str]]:
    """The sources that lie in several splits or folds, which makes a test too easy."""
    rows = dataset.rows[dataset.rows["source"] >= 0]
    places: dict[str, list[str]] = {}
    for source, split, fold in np.unique(rows[["source", "split", "fold"]]).tolist():
        where = f"fold {fold}" if fold else SPLITS[split]
        places.setdefault(dataset.sources[source], []).append(where)
    return {source: where for source, where in places.items() if len(where) > 1}


def sources_by_split(dataset: Dataset) -> dict[str, list[str]]:
    """For a dataset with no folds. A clip with no source goes by its own name."""
    found = {}
    for split, clips in split_clips(dataset, None).items():
        sources = zip(clips.tolist(), dataset.rows["source"][clips].tolist(), strict=True)
        names = (dataset.sources[n] if n >= 0 else dataset.name(clip) for clip, n in sources)
        found[split] = list(dict.fromkeys(names))
    return found
