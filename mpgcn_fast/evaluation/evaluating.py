"""`evaluate`: scoring models on a dataset's clips, or a timeline on a labelled recording."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from mpgcn_fast.data.label_clock import on_its_clock, require_within
from mpgcn_fast.data.labels import read_labels
from mpgcn_fast.data.labels.matching import spans_by_recording
from mpgcn_fast.data.learnt import unless_learnt
from mpgcn_fast.data.spans import BACKGROUND, class_name
from mpgcn_fast.data.splits import fold_folder, folds_of
from mpgcn_fast.data.store import Dataset
from mpgcn_fast.errors import MpgcnError, require_range, unknown
from mpgcn_fast.evaluation.answers import (
    Answers,
    answer,
    clips_to_score,
    fold_to_score,
    fused,
    usual_split,
)
from mpgcn_fast.evaluation.event_scores import OVERLAP, match_events
from mpgcn_fast.evaluation.outside_scores import read_scores, write_scores
from mpgcn_fast.evaluation.results import ClipEvaluation, CrossValidation, EventEvaluation
from mpgcn_fast.files import require_outputs
from mpgcn_fast.model.fusion import require_shares
from mpgcn_fast.options import PathLike, optional_path, refuse_given, several
from mpgcn_fast.recognition.inputs import InputOptions
from mpgcn_fast.recognition.recognizer import Recognizer
from mpgcn_fast.recognition.timeline import Timeline

if TYPE_CHECKING:
    from typing_extensions import Unpack

_OF_ONE_FOLD = ("save_scores", "confusion", "tsne")
_OF_CLIPS = ("split", "fold", "scores", "weights", *_OF_ONE_FOLD)
_OF_TIMELINES = ("overlap", "window", "hop", "threshold")


def evaluate(
    models: PathLike | Sequence[PathLike],
    input: PathLike | Dataset,
    *,
    split: str | None = None,
    fold: int | None = None,
    scores: PathLike | Sequence[PathLike] = (),
    weights: Sequence[float] = (),
    save_scores: PathLike | None = None,
    confusion: PathLike | None = None,
    tsne: PathLike | None = None,
    labels: PathLike | None = None,
    overlap: float | None = None,
    window: int | None = None,
    hop: int | None = None,
    threshold: float | None = None,
    device: str = "auto",
    precision: str | None = None,
    threads: int | None = None,
    **options: "Unpack[InputOptions]",
) -> ClipEvaluation | CrossValidation | EventEvaluation:
    """`mpgcn eval`: on a dataset's test clips by default, or with `labels` on a recording."""
    given, paths = dict(locals()), [Path(model) for model in several(models)]
    load = partial(Recognizer.load, device=device, precision=precision, threads=threads)
    source = input.path if isinstance(input, Dataset) else input
    if labels is not None:
        refuse_given(given, "is for a dataset, not for a recording with --labels", _OF_CLIPS)
        if len(paths) > 1:
            raise MpgcnError("a timeline takes one model; join several with `mpgcn fuse`")
        recognizer = load(paths[0])
        timeline = partial(
            recognizer.timeline, source, window=window, hop=hop, threshold=threshold, **options
        )
        return _score_events(recognizer, timeline, Path(source), Path(labels), overlap)

    if Path(source).is_file():
        raise MpgcnError(f"{source} is not a dataset; to score a video, add --labels CSV")
    dataset = Dataset(source).as_clips()
    why = "is for a recording with --labels, not for a dataset"
    refuse_given({**given, **options}, why, (*_OF_TIMELINES, *options))
    split = split.lower() if split else usual_split(dataset)

    def answers_of(paths: list[Path], fold: int | None) -> tuple[Answers, ClipEvaluation]:
        if weights:
            require_shares(tuple(weights), len(paths) + len(several(scores)))
        recognizers = [load(path) for path in paths]
        fold = fold_to_score(recognizers[0].spec, dataset, fold)
        clips = clips_to_score([each.spec for each in recognizers], dataset, split, fold)
        first, *others = recognizers
        if confusion or tsne:
            from mpgcn_fast.viz.fonts import require_fonts

            require_fonts(first.classes)
        each = [answer(first, dataset, clips, embed=tsne is not None)]
        each += [answer(other, dataset, clips) for other in others]
        each += [read_scores(Path(path), each[0]) for path in several(scores)]
        answers = fused(each, weights)
        return answers, ClipEvaluation(answers.scores(), split, fold, first.backend)

    def runs_of(fold: int) -> list[Path]:
        return [path / fold_folder(fold) for path in paths]

    has_each_fold = any(paths[0].glob(fold_folder("*")))
    if has_each_fold and fold is None:
        refuse_given(given, "is for one fold; choose it with --fold", _OF_ONE_FOLD)
        if not (folds := folds_of(dataset)):
            raise MpgcnError(f"{dataset.path} has no folds; name one model of the run")
        return CrossValidation({k: answers_of(runs_of(k), k)[1].scores for k in folds}, split)

    table, matrix, map_of_clips = map(optional_path, (save_scores, confusion, tsne))
    require_outputs(table, matrix, map_of_clips)
    if matrix or map_of_clips:
        from mpgcn_fast.viz import evaluation, skeletons

        for picture in filter(None, (matrix, map_of_clips)):
            skeletons.require_picture(picture)
    answers, result = answers_of(runs_of(fold) if has_each_fold and fold else paths, fold)
    if table:
        write_scores(table, answers)
    if matrix:
        evaluation.draw_confusion(result.scores.confusion, answers.classes, matrix)
    if map_of_clips and answers.embeddings is not None:
        evaluation.draw_embeddings(
            answers.embeddings, answers.labels, answers.classes, map_of_clips
        )
    return result


def _score_events(
    recognizer: Recognizer,
    open_timeline: Callable[[], Timeline],
    source: Path,
    labels: Path,
    overlap: float | None,
) -> EventEvaluation:
    overlap, name = OVERLAP if overlap is None else overlap, source.resolve().name
    require_range("--overlap", overlap, 0, 1)
    stated = read_labels(labels)
    spans = spans_by_recording(stated, {name: source}, strict=False).get(name)
    if not spans:
        raise MpgcnError(f"{labels} has no row for {source}")
    classes = [*map(class_name, recognizer.classes)]
    spans = [span for span in spans if span.label != BACKGROUND]
    for span in spans:
        if span.label not in classes:
            raise MpgcnError(f"{span.where}: {unknown('label', span.label, classes)}")
    timeline = open_timeline()
    recording = timeline.recording
    timed = on_its_clock(spans, recording.name, recording.fps, recording.source_fps)
    timeline.recording = unless_learnt(timeline.recording, source, recognizer.spec)
    events = list(timeline)
    require_within(
        timed, name, timeline.start, timeline.end, recording.fps, recording.omits_empty_frames
    )
    stated.notes.say(labels)
    spans = timed if recording.fps else spans  # events are then in the source's frames too
    return EventEvaluation(match_events(events, spans, overlap), timeline.frames, timeline.stages)
