"""A model of clips on its test clips, as they are and distorted."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from benchmarks.accuracy.distortions import DISTORTIONS, as_detected, distorted
from mpgcn_fast import Recognizer
from mpgcn_fast.data import Dataset
from mpgcn_fast.data.splits import split_clips

BINS = 15


def calibration_error(scores: ArrayLike, right: ArrayLike) -> float:
    """The expected gap between a label's score and how often it is right, in bins of one width."""
    scores = np.asarray(scores)
    bins = np.minimum(scores * BINS, BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, scores - right)).sum() / len(scores))


def robustness(models: Mapping[int | None, Recognizer], dataset: Dataset) -> dict[str, float]:
    """Over all the folds' test clips: the accuracy after each distortion, and the scores' worth."""
    right: dict[str, list[bool]] = defaultdict(list)
    answers, truths = [], []
    for fold, recognizer in models.items():
        test = split_clips(dataset, fold)["test"]
        clips, labels = [as_detected(dataset.clip(i)) for i in test], dataset.rows["label"][test]
        versions = {"as given": clips} | {
            name: distorted(clips, dataset.info.layout.axes, distortion)
            for name, distortion in DISTORTIONS.items()
        }
        for name, version in versions.items():
            logits = recognizer.logits(*recognizer.prepare(version))
            right[name].extend(logits.argmax(axis=1) == labels)
        for clip, label in zip(clips, labels, strict=True):
            if clip.poses.any():
                answers.append(recognizer.predict(clip))
                truths.append(answers[-1].label == dataset.info.classes[label])
    scores = [answer.score for answer in answers]
    return {name: float(np.mean(each)) for name, each in right.items()} | {
        "mean score": float(np.mean(scores)),
        "calibration error": calibration_error(scores, truths),
        "called unfamiliar": float(np.mean([answer.trust < 1 for answer in answers])),
    }
