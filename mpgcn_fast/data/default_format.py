"""The frames and slots that suit a dataset."""

import numpy as np

from mpgcn_fast.clips.fitting import MAX_CENTRE, MAX_PEOPLE, MAX_WINDOW, ClipFormat, native_fitting
from mpgcn_fast.data.batches import occupied_sample
from mpgcn_fast.data.splits import Indices
from mpgcn_fast.data.statistics import people_in_frames, sample_clips
from mpgcn_fast.data.store import Dataset

MOST_FRAMES = 72
MOST_DETECTED_PEOPLE = 12  # the MP-GCN paper's best among 23 detections a frame
CENTRE_FRAMES = 8
MOST_STRAY_SHARE, MOST_FRAMES_READ = 0.05, 2_000  # of the poses; of each recording
LASTING_SHARE = 0.6  # of a clip's frames


def default_format(dataset: Dataset, clips: Indices, most_frames: int = MOST_FRAMES) -> ClipFormat:
    rows = dataset.rows[clips]
    timed = rows[rows["fps"] > 0]
    fps = float(np.median(timed["fps"])) if len(timed) else None
    lengths = timed["frames"] * (fps / timed["fps"].astype(float)) if fps else rows["frames"]
    window = int(np.clip(np.median(lengths) + 1e-6, 1, MAX_WINDOW))
    return ClipFormat(min(window, most_frames), _slots(dataset, clips), fps=fps, window=window)


def can_be_mended(dataset: Dataset, clips: Indices) -> bool:
    """Not if what looks like a stray is the body's own shape, such as the tail of a mouse."""
    fitting, seen, with_strays = native_fitting(dataset.info.layout, ClipFormat(1, 1)), 0, 0
    for index in sample_clips(dataset, clips, 200):
        frames = range(min(int(dataset.rows["frames"][index]), MOST_FRAMES_READ))
        poses = dataset.clip(index, frames).poses
        poses = poses[poses.any(axis=(2, 3))]
        seen, with_strays = seen + len(poses), with_strays + fitting.poses_with_strays(poses)
    return with_strays <= MOST_STRAY_SHARE * seen


def usual_centre(dataset: Dataset, clips: Indices, form: ClipFormat) -> tuple[float, ...] | None:
    """Where the people usually are, so that clips from the same camera hardly need moving.

    One point a person is a place on a court, which matters and so is kept.
    """
    layout, form = dataset.info.layout, ClipFormat(CENTRE_FRAMES, form.people, mend=form.mend)
    sample = occupied_sample(dataset, clips, form)
    if len(layout.skeleton.joints) == 1 or not len(sample):
        return None
    centre = np.median([*map(native_fitting(layout, form).centre_of, sample)], axis=0)
    return tuple(centre[: layout.axes].clip(-MAX_CENTRE, MAX_CENTRE).round(2).tolist())


def _slots(dataset: Dataset, clips: Indices) -> int:
    rows = dataset.rows[clips]
    if (rows["tracks_at"] < 0).all():
        return int(np.clip(np.ceil(np.quantile(rows["people"], 0.99)), 1, MAX_PEOPLE))
    # Raw detections include spectators and passing mistakes, so their peak says little.
    sample = sample_clips(dataset, clips, 200)
    counts = [people_in_frames(dataset, index).sum(axis=1) for index in sample]
    usual = np.clip(np.quantile(np.concatenate(counts), 0.75), 1, MOST_DETECTED_PEOPLE)
    # But whoever is tracked throughout a clip may be of a team, and none of those is dropped.
    lasting = np.quantile([_lasting_tracks(dataset, index) for index in sample], 0.99)
    return int(min(max(usual, np.ceil(lasting)), MAX_PEOPLE))


def _lasting_tracks(dataset: Dataset, index: int) -> int:
    tracks, seen = dataset.clip(index).tracks, people_in_frames(dataset, index)
    if tracks is None:
        frames = seen.sum(axis=0)
    else:
        frames = np.unique(tracks[seen & (tracks >= 0)], return_counts=True)[1]
    return int((frames >= LASTING_SHARE * len(seen)).sum())
