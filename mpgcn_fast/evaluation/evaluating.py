"""`evaluate`: scoring models on a dataset's clips, or timelines on labelled recordings."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from mpgcn_fast.data.splits import fold_folder, folds_of
from mpgcn_fast.data.store import Dataset
from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.evaluation.answers import (
    Answers,
    answer,
    clips_to_score,
    fold_to_score,
    fused,
    usual_split,
)
from mpgcn_fast.evaluation.outside_scores import read_scores, write_scores
from mpgcn_fast.evaluation.results import ClipEvaluation, CrossValidation, EventEvaluation
from mpgcn_fast.evaluation.timelines import Scoring, score_recording, score_recordings
from mpgcn_fast.files import require_outputs
from mpgcn_fast.model.continuous import ContinuousSpec
from mpgcn_fast.model.weighting import require_shares
from mpgcn_fast.options import PathLike, optional_path, refuse_given, several
from mpgcn_fast.recognition.inputs import InputOptions
from mpgcn_fast.recognition.recognizer import Recognizer

if TYPE_CHECKING:
    from typing_extensions import Unpack

_OF_ONE_FOLD = ("save_scores", "confusion", "tsne")
_OF_CLIPS = ("scores", "save_scores", "tsne")
_OF_TIMELINES = ("overlap", "tolerance", "window", "hop", "threshold")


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
    timeline: bool = False,
    overlap: float | None = None,
    tolerance: float | None = None,
    window: int | None = None,
    hop: int | None = None,
    threshold: float | None = None,
    device: str = "auto",
    precision: str | None = None,
    threads: int | None = None,
    **options: "Unpack[InputOptions]",
) -> ClipEvaluation | CrossValidation | EventEvaluation:
    """`mpgcn eval`: on a dataset's test split by default, or with `labels` on a recording."""
    given, paths = dict(locals()), [Path(model) for model in several(models)]
    load = cache(partial(Recognizer.load, device=device, precision=precision, threads=threads))
    source = input.path if isinstance(input, Dataset) else input
    of_timeline = {"window": window, "hop": hop, "threshold": threshold, **options}
    scoring, matrix = Scoring(overlap, tolerance, of_timeline), optional_path(confusion)

    def as_one(paths: list[Path]) -> Recognizer:
        """A timeline takes one model, so several are fused."""
        if len(paths) == 1:
            refuse_given({"weights": weights or None}, "is for several models")
            return load(paths[0])
        return Recognizer.fused(paths, weights, device, precision, threads)

    if labels is not None:
        why = "is for a dataset, not for a recording with --labels"
        refuse_given(given, why, ("split", "fold", *_OF_CLIPS))
        score = partial(score_recording, as_one(paths), str(source), Path(labels), scoring)
        return _with_confusion(score, matrix)

    if Path(source).is_file():
        raise MpgcnError(f"{source} is not a dataset; to score a video, add --labels CSV")
    dataset = Dataset(source)
    refuse_given(options, "is for a recording with --labels, not for a dataset")
    split = split.lower() if split else usual_split(dataset)
    runs: dict[int | None, list[Path]] = {fold: paths}
    is_every_fold = False
    if any(paths[0].glob(fold_folder("*"))):
        is_every_fold = fold is None
        if not (folds := folds_of(dataset) if fold is None else [fold]):
            raise MpgcnError(f"{dataset.path} has no folds; name one model of the run")
        runs = {k: [path / fold_folder(k) for path in paths] for k in folds}

    specs = [load(path).spec for path in next(iter(runs.values()))]
    if timeline or any(isinstance(spec, ContinuousSpec) for spec in specs):
        if not dataset.info.recordings:
            raise MpgcnError(
                f"{dataset.path} holds clips, and a timeline is scored on whole recordings; import "
                "them with --labels"
            )
        refuse_given(given, "is for a score of clips, not of a timeline", _OF_CLIPS)
        of_folds = ((k, as_one(run)) for k, run in runs.items())
        return _with_confusion(partial(score_recordings, of_folds, dataset, split, scoring), matrix)
    if dataset.info.recordings:
        refuse_given(given, "is for a timeline, so add --timeline", _OF_TIMELINES)
    refuse_given(given, "is for a recording with --labels, not for clips", _OF_TIMELINES)
    dataset = dataset.as_clips()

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

    if is_every_fold:
        refuse_given(given, "is for one fold; choose it with --fold", _OF_ONE_FOLD)
        each_fold = {k: answers_of(run, k)[1].scores for k, run in runs.items() if k}
        return CrossValidation(each_fold, split)

    table, map_of_clips = optional_path(save_scores), optional_path(tsne)
    require_outputs(table, matrix, map_of_clips)
    if matrix or map_of_clips:
        from mpgcn_fast.viz import evaluation, skeletons

        for picture in filter(None, (matrix, map_of_clips)):
            skeletons.require_picture(picture)
    answers, result = answers_of(runs[fold], fold)
    if table:
        write_scores(table, answers)
    if matrix:
        evaluation.draw_confusion(result.scores.confusion, answers.classes, matrix)
    if map_of_clips and answers.embeddings is not None:
        evaluation.draw_embeddings(
            answers.embeddings, answers.labels, answers.classes, map_of_clips
        )
    return result


def _with_confusion(score: Callable[[], EventEvaluation], picture: Path | None) -> EventEvaluation:
    if picture is None:
        return score()
    from mpgcn_fast.viz import evaluation, skeletons

    skeletons.require_picture(picture)
    require_outputs(picture)
    result = score()
    evaluation.draw_event_confusion(result.tally.confusion, picture)
    return result
