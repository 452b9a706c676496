"""A dataset's clips, fitted to a model and stacked."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mpgcn_fast.clips.clip import Clip, Floats
from mpgcn_fast.clips.fitting import WHOLE_CLIP, ClipFormat, fit_clip, stack
from mpgcn_fast.data.statistics import sample_clips
from mpgcn_fast.data.store import Dataset
from mpgcn_fast.errors import MpgcnError

SAMPLED_CLIPS = 500
SAME_SCALE = 0.25  # two estimates of one scale differ by less than this share


class FittedBatch(NamedTuple):
    poses: Floats
    objects: Floats
    person_labels: NDArray[np.int64]  # [B, M]; -1 is none


def fit_batch(
    dataset: Dataset,
    clips: NDArray[np.intp],
    form: ClipFormat,
    spans: NDArray[np.float64] | None = None,
    alter: Callable[[Clip], Clip] | None = None,
) -> FittedBatch:
    """Some clips of a dataset, fitted and stacked. `spans` has a row (start, end) for each."""
    fitted, form = [], _for_stored_confidences(form, dataset.confidence_scale)
    labels = np.full((len(clips), form.people), -1)
    for place, index in enumerate(clips.tolist()):
        span = WHOLE_CLIP if spans is None else tuple(spans[place].tolist())
        clip = dataset.stored_clip(index)
        clip = alter(clip) if alter else clip
        try:
            fitted.append(fit_clip(clip, dataset.info.layout, form, span))
        except MpgcnError as error:
            raise MpgcnError(f"{dataset.path}, clip {dataset.name(index)}: {error}") from None
        if dataset.info.person_classes and clip.tracks is None:
            own = [*dataset.person_labels(index).tolist(), -1]
            labels[place] = [own[row] for row in fitted[-1].identities.max(axis=0).tolist()]
    return FittedBatch(*stack(fitted), labels)


def _for_stored_confidences(form: ClipFormat, stored_scale: float) -> ClipFormat:
    """One step and not two, so that a version 1 model gets the very numbers that it learnt."""
    if stored_scale == 1:
        return form
    ratio = form.confidence_scale / stored_scale
    is_same = form.confidence_scale != 1 and abs(ratio - 1) < SAME_SCALE
    return replace(form, confidence_scale=1.0 if is_same else ratio)


def occupied_sample(dataset: Dataset, clips: NDArray[np.intp], form: ClipFormat) -> Floats:
    """The fitted poses of a few hundred of these clips, without those that have nobody."""
    sample = np.array(sample_clips(dataset, clips, SAMPLED_CLIPS), np.intp)
    poses = fit_batch(dataset, sample, form).poses
    return poses[poses.any(axis=(1, 2, 3, 4))]


def require_fit(dataset: Dataset, clips: NDArray[np.intp], form: ClipFormat) -> None:
    """Fail now, not in the middle of a run, if any of these clips cannot be fitted."""
    frames, heights = dataset.rows["frames"][clips], dataset.rows["height"][clips]
    fit_batch(dataset, clips[[frames.argmin(), frames.argmax(), heights.argmin()]], form)
