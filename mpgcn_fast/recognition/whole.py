"""A continuous model on all of a settled clip at once."""

from typing import NamedTuple

import numpy as np

from mpgcn_fast.clips.clip import Clip, ids_of
from mpgcn_fast.clips.feed import FactReader, FedClip, feed_clip
from mpgcn_fast.engines.engine import Engine, Steps, StepScores
from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.model.continuous import ContinuousSpec
from mpgcn_fast.native import native
from mpgcn_fast.notes import Notes
from mpgcn_fast.recognition.events import Event
from mpgcn_fast.recognition.prediction import Prediction
from mpgcn_fast.recognition.stepping import event_finder, probabilities


class ScoredClip(NamedTuple):
    fed: FedClip
    scores: StepScores

    def events(self, spec: ContinuousSpec, threshold: float | None = None) -> list[Event]:
        """In the model's frames."""
        finder, (chunk, covered) = event_finder(spec, threshold), self.fed
        found = finder.add(chunk.ids, chunk.numbers, *self.scores, covered).ended
        return [
            Event(e.start, e.end, spec.classes[e.label], e.score, e.announced, tuple(e.tracks))
            for e in found + finder.finish().ended
        ]


def score_clip(engine: Engine, spec: ContinuousSpec, clip: Clip) -> ScoredClip:
    fed = feed_clip(native().FeedFormat(**spec.feed_fields), spec.facts, clip)
    steps = Steps(engine.make_past(), fed.chunk.poses, fed.chunk.objects, fed.chunk.facts)
    return ScoredClip(fed, engine.advance([steps])[0])


def predict_whole(engine: Engine, spec: ContinuousSpec, clip: Clip) -> Prediction:
    """A class scores as its best step does. The label is the best class that has an event."""
    present = clip.poses.any(axis=(2, 3))
    if not present.any():
        raise MpgcnError("there is nobody in this clip: every joint is zero")
    everybody = np.unique(ids_of(clip.tracks, clip.poses)[present])
    FactReader(spec.facts, Notes()).of_people(everybody, clip.facts or {})
    scored = score_clip(engine, spec, clip)
    events = sorted(scored.events(spec), key=lambda event: event.score)
    steps = probabilities(scored.scores.logits[spec.look_ahead_frames // spec.network.stride :])
    scores = dict(zip(spec.classes, steps.max(axis=0).tolist(), strict=True))
    reached = dict.fromkeys(spec.classes, np.inf) | {event.label: 0 for event in events}
    actions = {who: event.label for event in events for who in event.tracks}
    return Prediction.of_events(scores, reached, actions)
