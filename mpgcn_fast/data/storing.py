"""Writing a dataset store. store.py reads one."""

import hashlib
import json
from collections.abc import Collection, Iterable
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mpgcn_fast.clips.clip import Facts, checked_clip
from mpgcn_fast.data.checksums import SummingWriter
from mpgcn_fast.data.cutting import Outline, cut_rows, frames_of_event
from mpgcn_fast.data.facts import choose_facts, person_rows
from mpgcn_fast.data.label_clock import OVERRUN_SECONDS, USUAL_FPS
from mpgcn_fast.data.lots import TEST_BELOW, Splitting, Ticket, content_of, draw_lots
from mpgcn_fast.data.store import (
    BACKGROUND,
    CLOCK,
    EVENT,
    FILES,
    FORMAT_VERSION,
    ORIGIN,
    PARTS,
    ROW,
    SPLITS,
    Dataset,
    DatasetInfo,
    Header,
    LabelledClip,
    LabelledEvent,
    header_checksum,
    number_of,
)
from mpgcn_fast.errors import MpgcnError, concerning, require_range
from mpgcn_fast.files import require_vacant, staged
from mpgcn_fast.notes import Notes


def store_clips(
    path: str | Path,
    info: DatasetInfo,
    clips: Iterable[LabelledClip],
    splitting: Splitting,
    asked_facts: Collection[str] | None,
    notes: Notes,
) -> Dataset:
    """Stream clips that have passed the gate into a new store. A failure leaves nothing behind."""
    path = Path(path)
    require_vacant(path)
    sizes = dict.fromkeys(FILES, 0)
    sources: dict[str, int] = {}
    facts: dict[int, Facts] = {}
    digest, row_bytes, tickets = hashlib.sha256(), bytearray(), list[Ticket]()
    recordings = _Recordings(info)
    with staged(path.resolve()) as draft, ExitStack() as stack:
        draft.mkdir()
        files = {
            name: SummingWriter(stack.enter_context((draft / f"{name}.bin").open("wb")))
            for name in FILES
        }

        def append(name: str, array: NDArray[Any]) -> None:
            content = np.ascontiguousarray(array, FILES[name]).reshape(-1).view(np.uint8).data
            if name == "clips":  # held back until the splits are known
                row_bytes.extend(content)
            else:
                files[name].write(content)
            digest.update(content)
            sizes[name] += array.size

        for row, labelled in enumerate(clips):
            with concerning(f"{'recording' if info.recordings else 'clip'} {labelled.name}"):
                labelled = replace(labelled, clip=checked_clip(info.layout, labelled.clip))
                if info.recordings:
                    labelled = recordings.add(labelled)
                elif labelled.events:
                    raise MpgcnError("it has events, so give DatasetInfo(recordings=True)")
                for name, array in _encode(info, labelled, sizes, sources).items():
                    append(name, array)
            tickets.append(_ticket(labelled, info))
            if tickets[-1].content:
                facts[row] = labelled.clip.facts or {}
        if not tickets:
            raise MpgcnError(f"{path}: there are no clips to write")
        with concerning(path):
            info = replace(info, facts=choose_facts([*facts.values()], info, asked_facts, notes))
            for name, array in recordings.tables().items():
                append(name, array)
        append("facts", person_rows(facts, info.facts))
        for fact in info.facts:
            digest.update(json.dumps(asdict(fact)).encode())

        rows, origins = np.frombuffer(row_bytes, ROW), np.empty(len(tickets), ORIGIN)
        origins["lot"] = draw_lots(tickets, splitting)
        origins["file"] = [ticket.file for ticket in tickets]
        if splitting == "drawn":
            rows["split"][origins["lot"] < TEST_BELOW] = SPLITS.index("test")
            digest.update(origins["lot"].tobytes())
        files["clips"].write(rows.tobytes())
        files["origins"].write(origins.tobytes())
        sizes["origins"] = len(origins)
        header = Header(
            info,
            digest.hexdigest()[:16],
            tuple(sources),
            tuple(sizes.values()),
            tests_drawn=splitting == "drawn",
        )
        _write_index(draft, asdict(header), [each for file in files.values() for each in file.sums])
    return Dataset(path)


def _write_index(folder: Path, header: dict[str, Any], block_sums: list[int]) -> None:
    sums = np.array(block_sums, "<u4").tobytes()
    (folder / "checksums.bin").write_bytes(sums)
    seal = {"format_version": FORMAT_VERSION, "checksum": header_checksum(header, sums)}
    (folder / "dataset.json").write_text(json.dumps(seal | header))


class _Recordings:
    """Gathers what only a dataset of recordings has."""

    def __init__(self, info: DatasetInfo) -> None:
        self._info, self._outlines = info, list[Outline]()
        self._clocks: list[tuple[int, float, float]] = []
        self._events: list[tuple[int, int, int, float, float]] = []
        self._is_instant: dict[str, bool] = {}

    def add(self, recording: LabelledClip) -> LabelledClip:
        """An event that is labelled as background only says where to cut a clip."""
        info, row, clip = self._info, len(self._outlines), recording.clip
        assert info.background
        if recording.label not in (BACKGROUND, info.background):
            raise MpgcnError(f"a recording has no label; give {recording.label} as an event")
        require_range("its start_time", recording.start_time, -1e10, 1e10)
        require_range("its frame_step", recording.frame_step, 0.001, 1e6)
        length, rows = len(clip.poses), set()
        overrun = OVERRUN_SECONDS * (clip.fps or USUAL_FPS) + 1
        for event in recording.events:
            label = number_of("class", event.label, info.classes)
            starts_within = -overrun <= event.start <= min(event.end, length)
            if not (starts_within and -1 <= event.end <= length + overrun):
                raise MpgcnError(
                    f"{event.label} from {event.start:g} to {event.end:g} is not within its "
                    f"{length:,} frames; count events in frames, from 0"
                )
            if event.label != info.background:
                self._require_one_kind(event)
                start, end = (min(max(float(at), 0), length) for at in (event.start, event.end))
                rows.add((start, end, label, -1 if event.track is None else int(event.track)))
        self._events += [(row, label, who, start, end) for start, end, label, who in sorted(rows)]
        self._clocks.append((row, recording.start_time, recording.frame_step))
        self._outlines.append(Outline(recording))
        return replace(recording, label=info.background)

    def tables(self) -> dict[str, NDArray[Any]]:
        if not self._info.recordings:
            return {}
        if not len(cuts := cut_rows(self._outlines, self._info)):
            raise MpgcnError("there are no clips to write, since nobody is seen for long enough")
        clocks, events = np.array(self._clocks, CLOCK), np.array(self._events, EVENT)
        return {"clocks": clocks, "events": events, "cuts": cuts}

    def _require_one_kind(self, event: LabelledEvent) -> None:
        is_instant = event.start == event.end
        if self._is_instant.setdefault(event.label, is_instant) != is_instant:
            raise MpgcnError(
                f"{event.label} has both instants and spans; give all of a class an end after its "
                "start, or none"
            )


def _ticket(labelled: LabelledClip, info: DatasetInfo) -> Ticket:
    source, axes = None if labelled.source is None else str(labelled.source), info.layout.axes
    place = f"fold {labelled.fold}" if labelled.fold else labelled.split
    content, is_still = content_of(labelled.clip, axes)
    file = labelled.file_mark if content else 0  # files with nobody in them are all alike
    is_alone = source == labelled.name and not info.recordings
    spans = (frames_of_event(event, labelled.frame_step) for event in labelled.events)
    of_spans = (
        content_of(labelled.clip, axes, slice(max(frames.start, 0), frames.stop))
        for frames in spans
        if len(frames) > 1
    )
    events = tuple(mark for mark, is_frozen in of_spans if not is_frozen)
    return Ticket(labelled.name, source, place, content, is_still, file, is_alone, events)


def _encode(
    info: DatasetInfo, labelled: LabelledClip, sizes: dict[str, int], sources: dict[str, int]
) -> dict[str, NDArray[Any]]:
    clip = labelled.clip
    frames, people = clip.poses.shape[:2]
    actions = labelled.person_labels or (None,) * people
    if len(actions) != people:
        raise MpgcnError(f"{len(actions)} person labels for {people} people")
    if clip.tracks is not None and any(actions):
        raise MpgcnError("person labels need each person to keep one index, so leave out tracks")
    require_range("fold", labelled.fold, 0, 1000)
    name = labelled.name.encode(errors="replace")
    numbers = [
        -1 if a is None else number_of("person class", a, info.person_classes) for a in actions
    ]
    arrays = (clip.poses, clip.objects, clip.tracks, clip.scores)
    given = (*arrays, np.array(numbers), np.frombuffer(name, np.uint8))
    parts = {file: array for file, array in zip(PARTS, given, strict=True) if array is not None}
    row = (
        *(sizes[file] if file in parts else -1 for file in PARTS),
        frames,
        people,
        len(name),
        number_of("class", labelled.label, info.classes),
        number_of("split", labelled.split, SPLITS),
        labelled.fold,
        -1 if labelled.source is None else sources.setdefault(str(labelled.source), len(sources)),
        *(clip.frame_size or (0, 0)),
        clip.fps or 0,
    )
    return {"clips": np.array([row], ROW)} | parts
