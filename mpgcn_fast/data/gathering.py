"""From a settled recording and its labels to all its frames, with events among them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from mpgcn_fast.clips.clip import MAX_CLIP_FRAMES, Clip, Ids, ids_of
from mpgcn_fast.clips.recording import Frame, Recording
from mpgcn_fast.data.cutting import frames_of_event
from mpgcn_fast.data.label_clock import on_its_clock, require_within
from mpgcn_fast.data.spans import Span
from mpgcn_fast.data.store import LabelledClip, LabelledEvent
from mpgcn_fast.errors import MpgcnError, concerning, unknown
from mpgcn_fast.notes import some_of

PIECE_FRAMES = 1024  # held as separate frames, which take more memory than an array of them
_BLANKS = {"poses": 0, "objects": 0, "tracks": -1, "scores": 0}


def gathered(recording: Recording, name: str, spans: Sequence[Span]) -> LabelledClip:
    """Empty frames are added at its ends for the events that lie there."""
    rate = recording.fps or 1
    spans = on_its_clock(spans, recording.name, recording.fps, recording.source_fps)
    pieces, stated, start = _read(recording, keep_stated=any(span.track for span in spans))
    length, step = sum(len(piece.poses) for piece in pieces), recording.source_fps / rate
    end = start + (length - 0.5) / rate
    require_within(spans, recording.name, start, end, recording.fps, recording.omits_empty_frames)

    def event_of(span: Span, origin: float) -> LabelledEvent:
        first, last = (round((time - origin) * rate, 6) for time in (span.start, span.end))
        return LabelledEvent(first, last, span.label)

    # A span that just overruns the end of a video is cut short instead.
    reaches = [frames_of_event(event_of(span, start), step) for span in spans]
    reaches = [
        frames
        for frames in reaches
        if recording.omits_empty_frames or frames.start < 0 or frames.start >= length
    ]
    before = max([0, *(-frames.start for frames in reaches)])
    after = max([0, *(frames.stop - length for frames in reaches)])
    _require_short(recording, before + length + after)
    clip, start = _joined(pieces, before, after), start - before / rate
    events = [event_of(span, start) for span in spans]
    if stated:
        actors = Actors(clip, _stacked(stated, -1, before, after))
        for place, span in enumerate(spans):
            if span.track:
                with concerning(f"{span.where}: {name}"):
                    track = _track_named(span.track, recording.track_names, actors.stated_ids)
                    events[place] = actors.with_stored_track(replace(events[place], track=track))
    for span, event in zip(spans, events, strict=True):
        frames = frames_of_event(event, step)
        if not clip.poses[max(frames.start, 0) : frames.stop].any():
            where = f"{span.label} at {span.extent} {'s' if recording.fps else 'frames'} of {name}"
            recording.notes.name("events with nobody in them, which no model can find", where)
    return LabelledClip(name, clip, events=tuple(events), start_time=start, frame_step=step)


class Actors:
    """From the ids that a source stated to those that the gate left."""

    def __init__(self, clip: Clip, stated: Ids) -> None:
        self._stored = ids_of(clip.tracks, clip.poses)
        if not (stated >= 0).any():  # as in a video, so the gate's ids are the only ones
            stated = self._stored
        self._stated = np.where(clip.poses.any(axis=(2, 3)), stated, -1)
        self._are_same = np.array_equal(stated, self._stored)
        self.stated_ids: list[int] = np.unique(self._stated[self._stated >= 0]).tolist()

    def with_stored_track(self, event: LabelledEvent) -> LabelledEvent:
        """It is whoever had the stated id nearest to the event's middle."""
        if event.track is None:
            return event
        if event.track not in self.stated_ids:
            raise unknown("track", event.track, self.stated_ids or ["none: nobody is in it"])
        if self._are_same:
            return event
        frames, rows = np.nonzero(self._stated == event.track)
        nearest = np.abs(frames - (event.start + event.end) / 2).argmin()
        return replace(event, track=int(self._stored[frames[nearest], rows[nearest]]))


def _track_named(name: str, spelt: Mapping[str, int], ids: Sequence[int]) -> int:
    """Where teams share numbers, a table's tracks are spelt `home/7`."""
    known = {each: track for each, track in spelt.items() if track in ids}
    known = known or {str(track): track for track in ids}
    if name in known:
        return known[name]
    alike = [each for each in known if each.rpartition("/")[2].lstrip("0") == name.lstrip("0")]
    if len(alike) > 1:
        raise MpgcnError(f"the track {name} could be {' or '.join(alike)}; write one of those")
    if not alike:
        raise MpgcnError(f"it has no track {name!r}; its tracks are {some_of(known, 30) or 'none'}")
    return known[alike[0]]


def _read(recording: Recording, keep_stated: bool) -> tuple[list[Clip], list[Ids], float]:
    """Its pieces, their ids as the source stated them, and the time of its first frame."""
    pieces, stated, start = list[Clip](), list[Ids](), math.nan
    while frames := list(islice(recording.frames, PIECE_FRAMES)):
        _require_short(recording, len(pieces) * PIECE_FRAMES + len(frames))
        start = start if pieces else frames[0].time or 0.0
        pieces.append(recording.clip(frames))
        if keep_stated:
            stated.append(_stacked([*_stated_tracks(frames)], -1))
    return pieces, stated, start


def _stated_tracks(frames: list[Frame]) -> Iterator[Ids]:
    for frame in frames:
        ids = frame.tracks if frame.stated_tracks is None else frame.stated_tracks
        yield ids_of(ids, frame.poses)[None]


def _require_short(recording: Recording, frames: int) -> None:
    if frames > MAX_CLIP_FRAMES:
        raise MpgcnError(
            f"{recording.name} has over {MAX_CLIP_FRAMES:,} frames, which is too many for one "
            "recording; divide it into several files, and give them one `source`"
        )


def _joined(pieces: list[Clip], before: int, after: int) -> Clip:
    """It empties `pieces`, so that the frames are never held twice."""
    last = pieces[-1]
    parts = {name: [getattr(piece, name) for piece in pieces] for name in _BLANKS}
    if any(piece.tracks is not None for piece in pieces):
        parts["tracks"] = [ids_of(piece.tracks, piece.poses) for piece in pieces]
    pieces.clear()
    given = [name for name in parts if parts[name][0] is not None]
    return replace(last, **{n: _stacked(parts[n], _BLANKS[n], before, after) for n in given})


def _stacked(parts: list[Any], blank: int, before: int = 0, after: int = 0) -> Any:
    """Runs of frames as one, padded to the widest. It empties `parts`."""
    length, width = before + sum(map(len, parts)) + after, max(part.shape[1] for part in parts)
    whole = np.zeros((length, width, *parts[0].shape[2:]), parts[0].dtype)
    if blank:
        whole.fill(blank)
    end = length - after
    while parts:
        part = parts.pop()
        whole[end - len(part) : end, : part.shape[1]] = part
        end -= len(part)
    return whole
