"""What a model says of one clip."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from mpgcn_fast.clips.clip import Floats
from mpgcn_fast.data.store import BACKGROUND
from mpgcn_fast.model.familiar import NO_DOUBT, Doubt


@dataclass(frozen=True)
class Prediction:
    label: str
    scores: dict[str, float]  # each class's probability, highest first
    # From a person head: by track id, or by index in a clip that has no tracks.
    actions: dict[int, str] = field(default_factory=dict)
    # How the clip is unlike the training clips. Under a trust of 1, the scores are more even.
    unfamiliar: tuple[str, ...] = ()
    trust: float = 1.0

    @property
    def score(self) -> float:
        return self.scores[self.label]

    @staticmethod
    def from_logits(
        logits: Floats, classes: Sequence[str], doubt: Doubt = NO_DOUBT
    ) -> "Prediction":
        odds = np.exp(logits.astype(np.float64) - logits.max())
        order = np.argsort(-odds, kind="stable").tolist()
        shares = (doubt.trust * odds / odds.sum() + (1 - doubt.trust) / len(odds)).tolist()
        scores = {classes[index]: shares[index] for index in order}
        return Prediction(classes[order[0]], scores, {}, doubt.unfamiliar, doubt.trust)

    @staticmethod
    def of_events(
        scores: Mapping[str, float], thresholds: Mapping[str, float], actions: dict[int, str]
    ) -> "Prediction":
        """A continuous model's classes are scored apart, so they need not add up to 1."""
        reached = [name for name, score in scores.items() if score >= thresholds[name]]
        every = {**scores, BACKGROUND: 1 - max(scores.values())}
        ordered = dict(sorted(every.items(), key=lambda item: -item[1]))
        return Prediction(max(reached, key=every.__getitem__, default=BACKGROUND), ordered, actions)
