"""`explain`: a picture of why a model decided as it did."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from mpgcn_fast.clips.recording import Recording
from mpgcn_fast.engines.engine import Engine
from mpgcn_fast.engines.loading import open_model, require_source_model
from mpgcn_fast.errors import concerning, require_range, unknown
from mpgcn_fast.files import require_outputs
from mpgcn_fast.model.continuous import ContinuousSpec
from mpgcn_fast.model.model_file import read_model
from mpgcn_fast.nn import explanation
from mpgcn_fast.nn.storage import from_stored
from mpgcn_fast.options import PathLike, refuse_given
from mpgcn_fast.recognition.inputs import InputOptions, ModelInput
from mpgcn_fast.recognition.moments import find_moment, influence_on
from mpgcn_fast.recognition.prediction import Prediction
from mpgcn_fast.stopwatch import Stopwatch
from mpgcn_fast.viz.explanation import ANIMATION_SUFFIX, draw_explanation
from mpgcn_fast.viz.fonts import require_fonts
from mpgcn_fast.viz.moment import Wording, draw_moment
from mpgcn_fast.viz.skeletons import require_picture

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclass(frozen=True)
class PersonShare:
    slot: int
    ids: tuple[int | str, ...]  # tracks, or an index
    activation: float
    attention: float | None


@dataclass(frozen=True)
class Explained:
    label: str
    score: float
    people: tuple[PersonShare, ...]  # those who mattered most first
    has_tracks: bool
    time: float | None = None  # the moment, for a continuous model


def explain(
    model: PathLike,
    input: PathLike,
    output: PathLike,
    *,
    label: str | None = None,
    at: float | None = None,
    device: str = "auto",
    **options: "Unpack[InputOptions]",
) -> Explained:
    """`mpgcn explain`. `device` is that of the detectors."""
    path, picture = Path(model), Path(output)
    require_picture(picture, ANIMATION_SUFFIX)
    require_outputs(picture)
    stored = read_model(require_source_model(path))
    spec = stored.spec
    if label is not None and label not in spec.classes:
        raise unknown("class", label, spec.classes)
    require_fonts(spec.classes if label is None else [label])
    source = ModelInput(input, spec, path, device, options)
    number = None if label is None else spec.classes.index(label)
    if isinstance(spec, ContinuousSpec):
        with concerning(path):
            engine = open_model(stored, "cpu", None, None)
        return _explain_moment(engine, spec, source.recording(Stopwatch()), number, at, picture)
    refuse_given({"at": at}, "is for a continuous model, and this one explains a whole clip")
    with concerning(path):
        module = from_stored(stored)
    clip = source.clip()
    fitted = source.fit(clip)
    why = explanation.explain(module, fitted, number)
    name = spec.classes[why.label]
    score = Prediction.from_logits(why.logits, spec.classes, spec.doubt(fitted.poses)).scores[name]
    draw_explanation(fitted, spec.layout, why, f"{name} ({score:.0%})", picture)

    slots, people = fitted.slots(), []
    for slot in (-why.shares).argsort(kind="stable").tolist():
        if ids := tuple(who for who in slots if slots[who] == slot):
            attention = None if why.attention is None else float(why.attention[:, slot].sum())
            people.append(PersonShare(slot, ids, float(why.shares[slot]), attention))
    return Explained(name, score, tuple(people), clip.tracks is not None)


def _explain_moment(
    engine: Engine,
    spec: ContinuousSpec,
    recording: Recording,
    label: int | None,
    at: float | None,
    picture: Path,
) -> Explained:
    require_range("--at", at or 0, 0, math.inf)
    moment = find_moment(engine, spec, recording, label, at)
    why = influence_on(engine, spec, moment)
    name, threshold = spec.classes[moment.label], spec.rules[moment.label].threshold
    score, time = float(why.scores[why.step]), float(why.shown.times[why.step])
    when, unit = (f"{time:.2f} s", "seconds") if recording.fps else (f"frame {time:.0f}", "frames")
    title = f"{name} ({score:.0%}) at {when}" + ", below its threshold" * (score < threshold)
    words = Wording(title, unit, lambda who: str(recording.track_name(who)))
    draw_moment(spec, why, threshold, words, picture)
    people = [
        PersonShare(place, (recording.track_name(who),), share, None)
        for place, (who, share) in enumerate(zip(why.people, why.shares.tolist(), strict=True))
    ]
    return Explained(name, score, tuple(people), True, time)
