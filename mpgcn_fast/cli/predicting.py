"""`mpgcn predict`, and the forms in which it writes its result."""

import json as json_text
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, TextIO

from mpgcn_fast.cli.event_writer import EventWriter
from mpgcn_fast.cli.tables import stage_times, table
from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.files import require_outputs, staged
from mpgcn_fast.model.continuous import ContinuousSpec
from mpgcn_fast.notes import say
from mpgcn_fast.options import refuse_given
from mpgcn_fast.recognition.events import Event
from mpgcn_fast.recognition.inputs import is_clip_file, is_whole_recording
from mpgcn_fast.recognition.prediction import Prediction
from mpgcn_fast.recognition.recognizer import Recognizer
from mpgcn_fast.sources.sheets import write_rows

SCORES_SHOWN = 5

_OF_ENGINES = ("device", "precision", "threads")
_OF_TIMELINES = ("render", "window", "hop", "threshold", "starts")


def predict(
    model: Path,
    input: str,
    output: Path | None = None,
    json: bool = False,
    csv: bool = False,
    whole: bool = False,
    timeline: bool = False,
    starts: bool = False,
    **options: Any,
) -> None:
    if json and csv:
        raise MpgcnError("choose one of --json and --csv")
    suffix = output.suffix.lower().lstrip(".") if output else ""
    form = "json" if json else "csv" if csv else suffix
    require_outputs(output, options.get("render"))
    engine = {name: options.pop(name) for name in _OF_ENGINES if name in options}
    recognizer = Recognizer.load(model, **engine)
    is_continuous = isinstance(recognizer.spec, ContinuousSpec)
    wants_timeline = timeline or "render" in options
    wants_timeline |= is_continuous and is_whole_recording(input, options.get("clip"))
    if whole or (is_clip_file(input) and not wants_timeline):
        why = f"is for a timeline, so {'leave out --whole' if whole else 'add --timeline'}"
        refuse_given(options | {"starts": starts or None}, why, _OF_TIMELINES)
        with _opened(output) as out:
            return _write_prediction(recognizer.predict(input, **options), form, out)

    def on_start(event: Event) -> None:
        writer.write(event, "started")

    events = recognizer.timeline(input, on_start=on_start, **options)
    is_live = events.recording.live
    starts |= is_live and is_continuous and output is None and form not in ("json", "csv")
    with _opened(output, is_live) as out:
        writer = EventWriter(
            events, form, out, starts, is_continuous and bool(recognizer.person_classes)
        )
        for event in events:
            writer.write(event, "ended")
        writer.finish()
    print(f"{events.frames:,} frames ({recognizer.backend})", file=sys.stderr)
    print(stage_times(events.stages, events.frames), file=sys.stderr)


@contextmanager
def _opened(path: Path | None, live: bool = False) -> Iterator[TextIO]:
    """A file appears whole or not at all, except that live events are in it as they happen."""
    if path is None:
        yield sys.stdout
    elif live:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", newline="", encoding="utf-8") as file:
            yield file
    else:
        with staged(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
            yield file


def _write_prediction(prediction: Prediction, form: str, out: TextIO) -> None:
    if form == "csv":
        write_rows(out, [("label", "score"), *prediction.scores.items()])
        if prediction.unfamiliar:
            say(_doubt_of(prediction))
    elif form == "json":
        print(json_text.dumps(asdict(prediction)), file=out)
    else:
        print(of_prediction(prediction), file=out)


def _doubt_of(prediction: Prediction) -> str:
    traits = " and ".join(prediction.unfamiliar)
    return f"This is unlike the training clips in its {traits}, so the scores are less sure."


def of_prediction(prediction: Prediction) -> str:
    scores = table(
        [(name, f"{score:.1%}") for name, score in prediction.scores.items()][:SCORES_SHOWN]
    )
    if prediction.unfamiliar:
        scores += f"\n\n{_doubt_of(prediction)}"
    people = [(f"person {who}", action) for who, action in prediction.actions.items()]
    return f"{scores}\n\n{table(people, text_columns=2)}" if people else scores
