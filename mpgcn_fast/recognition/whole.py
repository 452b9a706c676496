"""A continuous model on all of a settled clip at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mpgcn_fast.clips.clip import Clip, Floats, Ids, ids_of
from mpgcn_fast.clips.feed import FactReader, feed_clip
from mpgcn_fast.engines.engine import Engine, Steps
from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.model.continuous import ContinuousSpec
from mpgcn_fast.native import native
from mpgcn_fast.notes import Notes
from mpgcn_fast.recognition.events import Event
from mpgcn_fast.recognition.prediction import Prediction
from mpgcn_fast.recognition.stepping import event_finder, probabilities


class ScoredPiece(NamedTuple):
    """What the event finder reads. It is small, so a long recording's can all be kept."""

    ids: Ids
    numbers: NDArray[np.int64]
    logits: Floats
    person_logits: Floats | None
    covered: int


def score_clip(engine: Engine, spec: ContinuousSpec, clip: Clip) -> list[ScoredPiece]:
    past, pieces = engine.make_past(), []
    for chunk, covered in feed_clip(native().FeedFormat(**spec.feed_fields), spec.facts, clip):
        (scores,) = engine.advance([Steps(past, chunk.poses, chunk.objects, chunk.facts)])
        pieces.append(ScoredPiece(chunk.ids, chunk.numbers, *scores, covered))
    return pieces


def events_in(
    pieces: Sequence[ScoredPiece], spec: ContinuousSpec, threshold: float | None = None
) -> list[Event]:
    """In the model's frames."""
    finder = event_finder(spec, threshold)
    found = [event for piece in pieces for event in finder.add(*piece).ended]
    return [
        Event(e.start, e.end, spec.classes[e.label], e.score, e.announced, tuple(e.tracks))
        for e in found + finder.finish().ended
    ]


def predict_whole(engine: Engine, spec: ContinuousSpec, clip: Clip) -> Prediction:
    """A class scores as its best step does. The label is the best class that has an event."""
    present = clip.poses.any(axis=(2, 3))
    if not present.any():
        raise MpgcnError("there is nobody in this clip: every joint is zero")
    everybody = np.unique(ids_of(clip.tracks, clip.poses)[present])
    FactReader(spec.facts, Notes()).of_people(everybody, clip.facts or {})
    scored = score_clip(engine, spec, clip)
    events = sorted(events_in(scored, spec), key=lambda event: event.score)
    logits = np.concatenate([piece.logits for piece in scored])
    steps = probabilities(logits[spec.look_ahead_frames // spec.network.stride :])
    scores = dict(zip(spec.classes, steps.max(axis=0).tolist(), strict=True))
    reached = dict.fromkeys(spec.classes, np.inf) | {event.label: 0 for event in events}
    actions = {who: event.label for event in events for who in event.tracks}
    return Prediction.of_events(scores, reached, actions)
