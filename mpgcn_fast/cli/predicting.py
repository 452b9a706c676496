"""`mpgcn predict`, and the forms in which it writes its result."""

import json as json_text
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, TextIO

from mpgcn_fast.cli.tables import stage_times, table
from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.files import require_outputs, staged
from mpgcn_fast.options import refuse_given
from mpgcn_fast.recognition.events import Event
from mpgcn_fast.recognition.inputs import is_clip_file
from mpgcn_fast.recognition.prediction import Prediction
from mpgcn_fast.recognition.recognizer import Recognizer
from mpgcn_fast.recognition.timeline import Timeline
from mpgcn_fast.sources.sheets import write_rows

SCORES_SHOWN = 5

_COLUMNS = ["start", "end", "label", "score"]
_OF_ENGINES = ("device", "precision", "threads")
_OF_TIMELINES = ("render", "window", "hop", "threshold")


def predict(
    model: Path,
    input: str,
    output: Path | None = None,
    json: bool = False,
    csv: bool = False,
    whole: bool = False,
    timeline: bool = False,
    **options: Any,
) -> None:
    if json and csv:
        raise MpgcnError("choose one of --json and --csv")
    suffix = output.suffix.lower().lstrip(".") if output else ""
    form = "json" if json else "csv" if csv else suffix
    gives_one_label = whole or (is_clip_file(input) and not (timeline or "render" in options))
    if gives_one_label:
        fix = "leave out --whole" if whole else "add --timeline"
        refuse_given(options, f"is for a timeline, so {fix}", _OF_TIMELINES)
    require_outputs(output, options.get("render"))
    engine = {name: options.pop(name) for name in _OF_ENGINES if name in options}
    recognizer = Recognizer.load(model, **engine)
    if gives_one_label:
        with _opened(output) as out:
            return _write_prediction(recognizer.predict(input, **options), form, out)
    events = recognizer.timeline(input, **options)
    with _opened(output, events.recording.live) as out:
        _write_timeline(events, form, out)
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
    elif form == "json":
        print(json_text.dumps(asdict(prediction)), file=out)
    else:
        print(of_prediction(prediction), file=out)


def _write_timeline(timeline: Timeline, form: str, out: TextIO) -> None:
    if timeline.recording.live:
        return _print_each(timeline, form, timeline.unit, out)
    events = sorted(timeline, key=lambda event: event.start)
    if form != "json":
        return _print_each(events, form, timeline.unit, out)
    rows = [dict(zip(_COLUMNS, _rounded(event), strict=True)) for event in events]
    print(
        json_text.dumps({"events": rows, "unit": timeline.unit, "stages": timeline.stages}),
        file=out,
    )


def _print_each(events: Iterable[Event], form: str, unit: str, out: TextIO) -> None:
    """Each as it comes, since a live source has no end."""
    if form == "csv":
        write_rows(
            out, [_COLUMNS if unit == "seconds" else ["start_frame", "end_frame", *_COLUMNS[2:]]]
        )
    elif form != "json":
        note = "   (times in frames)" * (unit == "frames")
        print(
            f"{'start':>10}  {'end':>10}  score  label{note}",
            file=out,
        )
    out.flush()
    for event in events:
        if form == "csv":
            write_rows(out, [_rounded(event)])
        elif form == "json":
            print(json_text.dumps(dict(zip(_COLUMNS, _rounded(event), strict=True))), file=out)
        else:
            start, end = (
                _clock(t) if unit == "seconds" else f"{t:.0f}" for t in (event.start, event.end)
            )
            print(f"{start:>10}  {end:>10}  {event.score:5.0%}  {event.label}", file=out)
        out.flush()


def _rounded(event: Event) -> tuple[float, float, str, float]:
    return round(event.start, 3), round(event.end, 3), event.label, round(event.score, 4)


def _clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds, 2), 60)
    hours, minutes = divmod(int(minutes), 60)
    return f"{f'{hours}:{minutes:02}' if hours else minutes}:{rest:05.2f}"


def of_prediction(prediction: Prediction) -> str:
    scores = table(
        [(name, f"{score:.1%}") for name, score in prediction.scores.items()][:SCORES_SHOWN]
    )
    people = [(f"person {who}", action) for who, action in prediction.actions.items()]
    return f"{scores}\n\n{table(people, text_columns=2)}" if people else scores
