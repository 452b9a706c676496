"""Each command: the function that it calls, and what it prints.

Options that were not typed are not passed, so the defaults are the functions' own. Each command
imports only its own reports, since the others would slow its start.
"""

import json as json_text
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

import mpgcn_fast as mpgcn
from mpgcn_fast.cli.tables import stage_times, table


def demo(**options: Any) -> None:
    from mpgcn_fast.cli import predicting, reports

    result = mpgcn.demo(**options)
    scores = result.evaluation.scores
    print(f"\n4. On {scores.clips} unseen simulated rallies ({result.evaluation.backend})")
    print(reports.of_scores(scores))
    print(f"\n5. Predicting one of them, a {result.label}")
    print(predicting.of_prediction(result.prediction))
    print(f"The picture is {result.picture}\nTry: mpgcn predict {result.model} {result.clip}")
    match = result.match
    print(
        f"\n6. The events of an unseen simulated match\n{reports.of_evaluation(match.evaluation)}"
    )
    print(f"\nIts timeline, against the truth, is {match.picture}")
    print(f"Try: mpgcn predict {match.model} {match.dataset} --clip {match.name}")


def import_dataset(**options: Any) -> None:
    from mpgcn_fast.cli import dataset_reports

    print(dataset_reports.of_dataset(mpgcn.import_dataset(**options)))


def extract(**options: Any) -> int:
    from mpgcn_fast.cli import dataset_reports

    result = mpgcn.extract(**options)
    if result.dataset:
        print(dataset_reports.of_dataset(result.dataset))
    lines = [f"detected {result.detected_frames:,} frames; all are kept in {result.detections}"]
    if result.detected_frames:
        lines.append(stage_times(result.stages, result.detected_frames))
    print(*lines, *(f"left out: {why}" for why in result.left_out), sep="\n", file=sys.stderr)
    return int(bool(result.left_out))


def inspect(**options: Any) -> None:
    from mpgcn_fast.cli import dataset_reports

    print(dataset_reports.of_inspection(mpgcn.inspect(**options), options.get("sheet")))


def train(**options: Any) -> None:
    mpgcn.train(**options)


def evaluate(json: bool = False, **options: Any) -> None:
    from mpgcn_fast.cli import reports
    from mpgcn_fast.evaluation.results import EventEvaluation

    result = mpgcn.evaluate(**options)
    print(json_text.dumps(result.as_dict()) if json else reports.of_evaluation(result))
    if isinstance(result, EventEvaluation):
        print(stage_times(result.stages, result.frames), file=sys.stderr)


def predict(**options: Any) -> None:
    from mpgcn_fast.cli import predicting

    predicting.predict(**options)


def explain(output: Path, **options: Any) -> None:
    from mpgcn_fast.cli import reports

    print(reports.of_explanation(mpgcn.explain(output=output, **options)))
    print(f"wrote {output}")


def fuse(**options: Any) -> None:
    print(f"wrote {mpgcn.fuse(**options)}")


def reproduce(table: str, dataset: Path, **options: Any) -> None:
    from mpgcn_fast.cli import reports

    print(reports.of_reproduction(mpgcn.reproduce(table, dataset, **options), table, dataset))


def convert(output: Path, **options: Any) -> None:
    if height := mpgcn.convert(output=output, **options).clip.frame_height:
        print(f"wrote {output}, which rescales clips to a height of {height}")
    else:
        print(f"wrote {output}, which takes pixels as given (see --frame-height)")


def export(**options: Any) -> None:
    result = mpgcn.export(**options)
    print(*result.report, f"wrote {result.path}", sep="\n")


def bench(json: bool = False, **options: Any) -> None:
    from mpgcn_fast.diagnostics.benching import StreamTiming

    timing = mpgcn.bench(**options)
    if json:
        return print(json_text.dumps(asdict(timing)))
    print(f"{options.get('model') or 'an untrained nba model'} ({timing.backend})")
    if isinstance(timing, StreamTiming):
        cameras = f"{timing.batch} camera{'s' * (timing.batch > 1)} of {timing.people} people"
        rate = f"{timing.frames_per_second:,.0f} frames/s (median of {timing.calls})"
        print(f"{cameras}: {timing.ms:.3f} ms a frame, {rate}")
        return print(f"the slowest frame in a hundred: {timing.slowest_ms:.3f} ms")
    rate = f"{timing.clips_per_second:,.1f} clips/s"
    print(f"batch {timing.batch}: {timing.ms:.2f} ms, {rate} (median of {timing.calls})")


def doctor() -> int:
    checks = mpgcn.doctor()
    print(table([("ok" if c.ok else "FAILED", c.name, c.detail) for c in checks], text_columns=3))
    return int(not all(check.ok for check in checks))
