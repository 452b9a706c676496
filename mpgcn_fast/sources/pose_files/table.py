"""A CSV or Parquet table of poses. docs/data.md has the columns."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mpgcn_fast.clips.clip import Floats
from mpgcn_fast.clips.gate import LARGEST_SHARE
from mpgcn_fast.clips.recording import Frame, Recording
from mpgcn_fast.errors import MpgcnError, concerning
from mpgcn_fast.notes import Notes
from mpgcn_fast.skeleton import SKELETONS
from mpgcn_fast.sources.pose_files.common import Hints, NoFrames
from mpgcn_fast.sources.pose_files.named_points import (
    MEDIAPIPE,
    Choice,
    OwnSkeleton,
    choose,
    has_joints,
    is_object,
)
from mpgcn_fast.sources.pose_files.rows import Rows, frames_in, whole_frames
from mpgcn_fast.sources.pose_files.tables.cells import names, numbers
from mpgcn_fast.sources.pose_files.tables.files import Table, is_table, open_table
from mpgcn_fast.sources.pose_files.tables.header import Header, is_header
from mpgcn_fast.sources.pose_files.tables.survey import Survey

if TYPE_CHECKING:
    import polars as pl

KIND = "tables of poses"
HIPS_AT_ORIGIN = 0.02  # metres, in MediaPipe's world landmarks
_OF_PICTURES = [SKELETONS[name] for name in ("coco17", "body25", "mediapipe33")]

recognises = is_table


def read(path: Path, hints: Hints) -> Recording:
    table = open_poses(path)
    if "coords" in map(str.lower, table.header):
        raise MpgcnError(f"{path} is DeepLabCut's; use `import deeplabcut`")
    return PoseTable(table, hints).recording()


def open_poses(path: Path) -> Table:
    return open_table(path, is_header, "frame,track,nose_x,nose_y,…")


class PoseTable:
    """A row is a person in a frame, or, with a column that names it, one joint of theirs."""

    def __init__(self, table: Table, hints: Hints, maker: str | None = None) -> None:
        """`maker` is `mediapipe` or `sleap`, if it is known that one of those wrote it."""
        self._table, self._hints, self._maker, self._notes = table, hints, maker, Notes()
        header = Header(table.header)
        self._survey = survey = Survey(table, header, hints)
        with concerning(table.path):
            self._points, self._score_at = header.points(), header.role("score")
        bare = self._points.get("")
        self._row_a_joint = "joint" in survey.roles and bare is not None
        self._ball_row = survey.ball if bare and not any(map(is_object, self._points)) else None
        if bare and self._row_a_joint:
            if not survey.has_rows:
                raise NoFrames(f"{table.path} has no rows")
            self._points = dict.fromkeys(survey.joints, bare)
        elif bare:  # a plain `confidence` is the person's
            self._points[""] = bare = bare._replace(c=None)
            self._points |= {self._ball_row: bare} if self._ball_row else {}
        # SLEAP's score is a sum over the joints.
        if maker == "sleap" or any(self._score_at == each.c for each in self._points.values()):
            self._score_at = None
        self._choice = self._chosen()

    def recording(self) -> Recording:
        table, survey, layout = self._table, self._survey, self._choice.layout
        self._note_what_is_unused()
        if not survey.in_order:
            self._notes.count("rows sorted by time")
        if survey.clock.column is None:
            self._notes.count("rows taken for consecutive frames, since none is numbered")
        elif survey.clock.origin:
            self._notes.count("times counted from the first stamp")

        def frames() -> Iterator[Frame]:
            for rows in whole_frames(self._rows(self._choice), survey.in_order):
                with concerning(table.path):
                    people = self._people(rows, self._choice)
                    yield from frames_in(people, layout, self._notes, survey.clock.stamped)

        return Recording(
            str(table.path),
            layout,
            frames(),
            self._hints.frame_size,
            survey.clock.fps,
            in_picture=layout.skeleton in _OF_PICTURES or self._maker is not None,
            omits_empty_frames=True,
            notes=self._notes,
            facts=survey.facts,
            track_names=survey.ids,
        )

    def _chosen(self) -> Choice:
        points, header = self._points, self._table.header
        has_visibility = any(p.c and "visib" in header[p.c].lower() for p in points.values())
        is_mediapipe = self._maker == "mediapipe" or has_joints(points, MEDIAPIPE)
        hips = self._hips_from_origin() if is_mediapipe or has_visibility else None
        is_mediapipe |= hips is not None and hips <= LARGEST_SHARE  # with just COCO's landmarks
        one_person = is_mediapipe and not self._row_a_joint and "track" not in self._survey.roles
        own = OwnSkeleton("sleap", sorted(points)) if self._maker == "sleap" else None
        with concerning(self._table.path):
            if self._survey.clock.column is None and not one_person:
                raise MpgcnError("no column says when a row is; name one `frame` or `time (s)`")
            choice = choose(points, self._hints, own)
        if is_mediapipe and (hips is None or hips > HIPS_AT_ORIGIN):
            return choose(points, self._hints, own, use_depth=False)  # its z is no distance
        if is_mediapipe and choice.layout.axes == 2:
            raise MpgcnError(
                f"{self._table.path}: these are MediaPipe's world landmarks without their z; save "
                "it too, or save pose_landmarks"
            )
        return choice

    def _hips_from_origin(self) -> float | None:
        """In the first frames. MediaPipe's world landmarks, in metres, are centred on the hips."""
        coco = SKELETONS["coco17"]
        if not has_joints(self._points, coco):
            return None
        choice = choose(self._points, Hints(coco))
        places = [coco.joints.index(hip) for hip in ("left_hip", "right_hip")]
        for rows in whole_frames(self._rows(choice), self._survey.in_order):
            with concerning(self._table.path):
                hips = self._people(rows, choice).points[:, places, :2]
            hips = hips[np.isfinite(hips).all(axis=(1, 2)) & hips.any(axis=(1, 2))]
            if len(hips):
                return float(np.median(np.abs(hips.mean(axis=1)).max(axis=1)))
        return None

    def _rows(self, choice: Choice) -> Iterator[Rows]:
        table, survey = self._table, self._survey
        scored = [] if self._score_at is None else [self._score_at]
        columns = choice.columns + scored
        for block in table.blocks([*columns, *survey.roles.values()]):
            moments, values = survey.clock.stated(table, block), numbers(table, block, columns)
            timed = ~np.isnan(moments)
            if (lost := ~timed & ~np.isnan(values).all(axis=1)).any():
                raise table.error(block, lost, "its frame or time is empty")
            scores = values[:, -1] if scored else np.full(len(block), np.nan)
            points = self._points_in(block, choice, values, columns)
            yield Rows(moments, survey.tracks(block), scores.astype(np.float32), points).at(timed)

    def _points_in(
        self, block: "pl.DataFrame", choice: Choice, values: np.ndarray, columns: list[int]
    ) -> Floats:
        if self._row_a_joint:
            # Until `_people` gathers them, a row has one point, and then that point's place.
            point = replace(choice, channels=choice.channels[:1]).taken(values, columns)
            places = {name: place for place, name in enumerate(choice.names)}
            joints = names(block, self._survey.roles["joint"])
            place = joints.replace_strict(places, default=-1).to_numpy().astype(np.float32)
            return np.dstack([point, place[:, None]])
        points = choice.taken(values, columns)
        if self._maker == "sleap" and choice.layout.coordinates == "xyc":
            points[..., 2] = np.nan_to_num(points[..., 2], nan=1)  # a person placed the point
        if self._ball_row:
            is_ball = self._survey.is_ball(block).to_numpy()
            of_ball = np.array([name == self._ball_row for name in choice.names])
            points[is_ball[:, None] != of_ball] = np.nan
        return points

    def _people(self, rows: Rows, choice: Choice) -> Rows:
        if not self._row_a_joint:
            return rows
        changes = (np.diff(rows.moments, prepend=np.nan) != 0) | (
            np.diff(rows.tracks, prepend=0) != 0
        )
        person, place = np.cumsum(changes) - 1, rows.points[:, 0, -1].astype(int)
        used = place >= 0
        cells = person[used] * len(choice.names) + place[used]
        if len(np.unique(cells)) < len(cells):
            raise MpgcnError("a joint has two rows in one frame; add a column `track`")
        shape = (int(changes.sum()), len(choice.names), choice.layout.channels)
        points = np.full(shape, np.nan, np.float32)
        points[person[used], place[used]] = rows.points[used, 0, :-1]
        return rows.at(changes)._replace(points=points)

    def _note_what_is_unused(self) -> None:
        survey, choice = self._survey, self._choice
        team_is_used = survey.teams_share_ids or self._ball_row
        roles = ["track", *["team"] * bool(team_is_used), *["joint"] * self._row_a_joint]
        used = {survey.clock.column, survey.clock.rate_column, self._score_at, *choice.columns}
        used.update(map(survey.roles.get, roles), survey.fact_columns)
        unused = [name for at, name in enumerate(self._table.header) if name and at not in used]
        self._notes.name("unused columns", *unused)
        if self._row_a_joint:
            self._notes.name("unused joints", *(j for j in survey.joints if j not in choice.names))
