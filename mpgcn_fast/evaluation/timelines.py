"""Scoring timelines: of a dataset's recordings, or of one recording with a file of labels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from mpgcn_fast.data.label_clock import USUAL_FPS, on_its_clock, require_within
from mpgcn_fast.data.labels import read_labels
from mpgcn_fast.data.labels.matching import spans_by_recording
from mpgcn_fast.data.learnt import unless_learnt
from mpgcn_fast.data.spans import BACKGROUND, Timed, class_name
from mpgcn_fast.data.store import Dataset
from mpgcn_fast.errors import MpgcnError, concerning, require_range, unknown
from mpgcn_fast.evaluation.answers import clips_to_score, fold_to_score
from mpgcn_fast.evaluation.event_scores import OVERLAP, TOLERANCE
from mpgcn_fast.evaluation.results import EventEvaluation
from mpgcn_fast.evaluation.tallies import Extent, Tally
from mpgcn_fast.notes import Notes
from mpgcn_fast.recognition.events import Event
from mpgcn_fast.recognition.recognizer import Recognizer
from mpgcn_fast.recognition.timeline import Timeline

MOST_TOLERANCE = 3600


@dataclass(frozen=True)
class Scoring:
    overlap: float | None
    tolerance: float | None  # seconds, or with no frame rate frames
    options: dict[str, Any]  # of `Recognizer.timeline`

    def __post_init__(self) -> None:
        require_range("--overlap", self.overlap or 0, 0, 1)
        require_range("--tolerance", self.tolerance or 0, 0, MOST_TOLERANCE)

    def count(
        self, tally: Tally, events: Sequence[Event], labels: Sequence[Timed], extent: Extent
    ) -> None:
        usual = TOLERANCE * (1 if extent.in_seconds else USUAL_FPS)
        overlap = OVERLAP if self.overlap is None else self.overlap
        tally.add(
            events, labels, extent, overlap, usual if self.tolerance is None else self.tolerance
        )


class _Gathered(Notes):
    """What each recording would say is said once, for the dataset."""

    def say(self, subject: object) -> None:
        pass


def score_recordings(
    models: Iterable[tuple[int | None, Recognizer]], dataset: Dataset, split: str, scoring: Scoring
) -> EventEvaluation:
    """`models` has the fold that each is for. Several folds add up to one score."""
    tally, gathered = Tally(dataset.instant_classes), _Gathered()
    frames, stages, folds, backend = 0, dict[str, float](), [], ""
    for asked_fold, recognizer in models:
        spec, backend = recognizer.spec, recognizer.backend
        fold = fold_to_score(spec, dataset, asked_fold)
        folds += [fold] if fold else []
        rows = clips_to_score([spec], dataset, split, fold).tolist()
        seen = dataset.seen_as(spec.layout)
        with concerning(dataset.path):
            _require_known({e.label for row in rows for e in dataset.events(row)}, recognizer)
        for row in tqdm(rows, unit=" recordings", leave=False, disable=None):
            clip = seen.clip(row)
            with concerning(f"{dataset.path}, {dataset.name(row)}"):
                timeline = recognizer.timeline(clip, **scoring.options)
                timeline.recording = replace(timeline.recording, notes=gathered)
                events = list(timeline)
            extent = Extent(0, len(clip.poses) / (clip.fps or 1), in_seconds=bool(clip.fps))
            scoring.count(tally, events, dataset.timed_events(row), extent)
            frames += timeline.frames
            for stage, seconds in timeline.stages.items():
                stages[stage] = stages.get(stage, 0) + seconds
    Notes.say(gathered, dataset.path)
    return EventEvaluation(tally, frames, stages, backend, split, tuple(folds))


def score_recording(
    recognizer: Recognizer, source: Path | str, labels: Path, scoring: Scoring
) -> EventEvaluation:
    path, stated = Path(source), read_labels(labels)
    name = path.resolve().name
    spans = spans_by_recording(stated, {name: path}, strict=False).get(name)
    if not spans:
        raise MpgcnError(f"{labels} has no row for {path}")
    spans = [span for span in spans if span.label != BACKGROUND]
    for span in spans:
        with concerning(span.where):
            _require_known([span.label], recognizer)
    timeline = recognizer.timeline(source, **scoring.options)
    recording = timeline.recording
    timed = on_its_clock(spans, recording.name, recording.fps, recording.source_fps)
    timeline.recording = unless_learnt(recording, path, recognizer.spec)
    events = list(timeline)
    require_within(
        timed, name, timeline.start, timeline.end, recording.fps, recording.omits_empty_frames
    )
    stated.notes.say(labels)
    tally = Tally({s.label for own in stated.spans.values() for s in own if s.is_instant})
    # With no frame rate, events are in the source's frames, as the labels are.
    scoring.count(tally, events, timed if recording.fps else spans, _extent(timeline))
    return EventEvaluation(tally, timeline.frames, timeline.stages, recognizer.backend)


def _extent(timeline: Timeline) -> Extent:
    fps, step = timeline.recording.fps, timeline.recording.source_fps
    if fps:
        return Extent(timeline.start, timeline.end + 1 / fps, in_seconds=True)
    return Extent(timeline.start * step, (timeline.end + 1) * step, in_seconds=False)


def _require_known(labels: Iterable[str], recognizer: Recognizer) -> None:
    classes = [*map(class_name, recognizer.classes)]
    for label in sorted(map(class_name, labels)):
        if label not in classes:
            raise unknown("label", label, classes)
