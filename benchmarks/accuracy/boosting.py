"""The baseline for clips: gradient boosting on where the joints are and how they move."""

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier

from mpgcn_fast.clips.clip import Floats, visible
from mpgcn_fast.data import Dataset
from mpgcn_fast.data.batches import fit_batch
from mpgcn_fast.data.default_format import default_format
from mpgcn_fast.data.splits import split_clips

QUANTILES = (0.1, 0.5, 0.9, 0.99)
LAGS = (1, 2, 4)  # in frames


def boosting_accuracy(dataset: Dataset, fold: int | None, seed: int) -> float:
    """It learns from the validation clips too."""
    splits, labels = split_clips(dataset, fold), dataset.rows["label"]
    learnt, test = np.union1d(splits["train"], splits["val"]), splits["test"]
    poses = fit_batch(dataset, np.arange(len(dataset)), default_format(dataset, learnt)).poses
    features = np.array([_features(clip, dataset.info.layout.axes) for clip in poses])
    model = HistGradientBoostingClassifier(max_depth=3, max_bins=32, random_state=seed)
    return float(model.fit(features[learnt], labels[learnt]).score(features[test], labels[test]))


def _features(poses: Floats, axes: int) -> NDArray[np.float64]:
    """Each joint's mean place and drift, then quantiles of the speeds and confidences."""
    seen = visible(poses, axes)
    points = poses[seen][:, :axes] if seen.any() else np.zeros((1, axes))
    places = (poses[..., :axes] - points.mean(axis=0)) / (points.std(axis=0).mean() or 1)
    places *= seen[..., None]

    def mean_place(frames: slice) -> NDArray[np.float64]:
        return places[frames].sum(axis=0) / np.maximum(seen[frames].sum(axis=0), 1)[..., None]

    half = len(poses) // 2
    drift = mean_place(slice(half, None)) - mean_place(slice(max(half, 1)))
    samples = [poses[seen][:, axes:], seen.any(axis=2).sum(axis=1)]
    for lag in LAGS:
        speeds = np.linalg.norm(places[lag:] - places[:-lag], axis=-1)
        samples.append(speeds[seen[lag:] & seen[:-lag]])
    quantiles = [np.quantile(each if each.size else 0, QUANTILES) for each in samples]
    return np.concatenate([mean_place(slice(None)), drift, *quantiles], axis=None)
