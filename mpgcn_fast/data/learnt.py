"""Remembering a run's training clips, and finding them again in a dataset or a recording."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mpgcn_fast.clips.recording import Frame, Recording
from mpgcn_fast.data.marks import PIECE_FRAMES, file_mark, pose_marks
from mpgcn_fast.data.splits import Indices
from mpgcn_fast.data.store import Dataset
from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.model.memory import Marks, Memory
from mpgcn_fast.model.task import Lesson, Task
from mpgcn_fast.notes import say, some_of

CONVINCING_MARKS = 3  # in one clip; fewer may be chance
MOST_MARKS_A_PIECE = 8
USUAL_MARKS = 1 << 15  # a larger dataset gets fewer for each piece
MOST_SOURCES_A_MARK = 3  # a pose that more of them have is commonplace
LEAST_CHANCE_CLIPS, CHANCE_SHARE = 5, 0.1  # so many clips with fewer marks are no chance either
# Published splits have some duplicates, and must stay usable as they are.
DUPLICATE_SHARE, DUPLICATE_SHARE_IN_OWN_SPLIT = 0.005, 0.02


def remember(dataset: Dataset, clips: Indices) -> Memory:
    """`dataset` is in the model's layout."""
    pieces = int(np.ceil(dataset.rows["frames"][clips] / PIECE_FRAMES).sum())
    each = int(np.clip(USUAL_MARKS // pieces, CONVINCING_MARKS, MOST_MARKS_A_PIECE))
    by_source: dict[int, list[Marks]] = defaultdict(list)
    for index in clips.tolist():
        marks = pose_marks(dataset.clip(index), dataset.info.layout)
        by_source[int(dataset.rows["source"][index])] += [piece[:each].copy() for piece in marks]
    kept = np.concatenate([np.unique(np.concatenate(own)) for own in by_source.values()])
    distinct, sources = np.unique(kept, return_counts=True)
    files = dataset.file_marks[clips]
    return Memory.of(distinct[sources <= MOST_SOURCES_A_MARK], files[files != 0])


@dataclass(frozen=True)
class Unseen:
    """Checks that a model has not learnt a split of a dataset."""

    dataset: Dataset
    fold: int | None
    split: str  # val or test
    clips: Indices

    def require(self, spec: Task, who: str, fix: str) -> None:
        origin = spec.origin
        own = [each for each in origin.lessons if each.dataset == self.dataset.fingerprint]
        for lesson in own:
            self._require_same_split(lesson, who, fix)
        if origin.memory is None:
            return
        learnt = self._learnt(origin.memory, spec)
        share = DUPLICATE_SHARE_IN_OWN_SPLIT if own else DUPLICATE_SHARE
        if not learnt:
            return
        dataset, names = self.dataset, some_of(map(self.dataset.name, learnt))
        found = (
            f"{who} has learnt {len(learnt):,} of the {len(self.clips):,} {self.split} "
            f"{dataset.holds} of {dataset.path} ({names})"
        )
        if len(learnt) > share * len(self.clips):
            if own:
                fix = "they share frames with training clips, so give such clips one source"
            raise MpgcnError(f"{found}; {fix}")
        say(f"{found}, which are duplicates of its training clips.")

    def _require_same_split(self, lesson: Lesson, who: str, fix: str) -> None:
        if lesson.fold != self.fold:
            raise MpgcnError(
                f"{who} was trained for fold {lesson.fold}, so it has learnt the test clips of "
                f"fold {self.fold}; use --fold {lesson.fold}, or a model of fold {self.fold}"
            )
        drawn_anew = self.dataset.validates_otherwise(lesson.drawn_by_lots)
        if self.split == "val" and (lesson.trained_on_validation or drawn_anew):
            raise MpgcnError(f"{who} was trained on the validation clips too; {fix}")

    def _learnt(self, memory: Memory, spec: Task) -> list[int]:
        dataset, convincing, touched = self.dataset.seen_as(spec.layout), [], []
        for index in self.clips.tolist():
            if memory.has_file(int(dataset.file_marks[index])):
                known = CONVINCING_MARKS
            else:
                known = sum(map(memory.count_poses, pose_marks(dataset.clip(index), spec.layout)))
            touched += [index] * (known > 0)
            convincing += [index] * (known >= CONVINCING_MARKS)
        is_chance = len(touched) < max(LEAST_CHANCE_CLIPS, CHANCE_SHARE * len(self.clips))
        return convincing if is_chance else touched


def unless_learnt(recording: Recording, path: Path, spec: Task) -> Recording:
    """The same settled recording, which fails as soon as it proves to be one that was learnt."""
    if (memory := spec.origin.memory) is None:
        return recording
    refusal = MpgcnError(
        f"the model has learnt {path}, under this name or another, so its score would mean "
        "nothing; give a recording of the test split, or a new one"
    )
    if memory.files and memory.has_file(file_mark(path)):
        raise refusal

    def check(piece: list[Frame]) -> None:
        (marks,) = pose_marks(recording.clip(piece), spec.layout)
        if memory.count_poses(marks) >= CONVINCING_MARKS:
            raise refusal
        piece.clear()

    def frames() -> Iterator[Frame]:
        piece: list[Frame] = []
        for frame in recording.frames:
            piece.append(frame._replace(picture=None))
            if len(piece) == PIECE_FRAMES:
                check(piece)
            yield frame
        if piece:
            check(piece)

    return replace(recording, frames=frames())
