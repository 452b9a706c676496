"""From a user's labelled pose files to clips, or to whole recordings."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from types import ModuleType

from mpgcn_fast.clips.court import Polygon, within
from mpgcn_fast.clips.gate import NewTracker, settle
from mpgcn_fast.data.catalogue import Catalogue, Entry
from mpgcn_fast.data.store import LabelledClip
from mpgcn_fast.data.writing import Import, from_file, splitting_of
from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.iterators import peeked
from mpgcn_fast.notes import Notes
from mpgcn_fast.skeleton import Layout
from mpgcn_fast.sources.parallel import ordered_map
from mpgcn_fast.sources.pose_files.common import Hints, NoFrames
from mpgcn_fast.sources.pose_files.formats import USE_POLARS, read_poses
from mpgcn_fast.sources.pose_files.tables.header import fact_name


def import_poses(
    reader: ModuleType,
    catalogue: Catalogue,
    hints: Hints,
    court: Polygon | None,
    tracker: NewTracker | None = None,
) -> Import:
    entries = catalogue.entries
    if hints.object_source and len(entries) > 1:
        raise MpgcnError(
            "--object-files goes with one recording; put the objects in each one's frames"
        )
    first = _first_layout(reader, entries, hints)
    objects = [name for name, _ in hints.objects] or [item.name for item in first.objects]
    layout = Layout.of(hints.skeleton or first.skeleton, objects, first.coordinates)
    notes = catalogue.notes

    def clips_of(entry: Entry, notes: Notes) -> Iterator[LabelledClip]:
        try:
            recording = read_poses(reader, entry.path, hints, need_objects=False)
            started, frames = peeked(recording.frames)
        except NoFrames:
            started = []
        if not started:  # its columns may be anything, so it is not mapped
            notes.name("empty, and left out", entry.name)
            return
        recording = replace(recording, frames=frames)
        recording = settle(recording.seen_as(layout, "the dataset"), tracker=tracker)
        yield from from_file(entry.path, entry.clips(within(recording, court)))
        notes.add(recording.notes)

    def read_apart(entry: Entry) -> tuple[list[LabelledClip], Notes]:
        own = Notes()
        return list(clips_of(entry, own)), own

    def clips() -> Iterator[LabelledClip]:
        # A recording may fill the memory alone, and a user's tracker may not survive a fork.
        if catalogue.has_events or tracker or reader in USE_POLARS:
            for entry in entries:
                yield from clips_of(entry, notes)
            return
        for found, own in ordered_map(read_apart, entries):
            notes.add(own)
            yield from found

    info = catalogue.info(layout, f"imported from {reader.KIND}")
    return Import(
        info,
        clips(),
        len(entries),
        notes,
        settled=True,
        splitting=splitting_of(entry.split for entry in entries),
        asked_facts=tuple(map(fact_name, hints.facts)),
    )


def _first_layout(reader: ModuleType, entries: list[Entry], hints: Hints) -> Layout:
    """That of the first recording with somebody in it, since an empty one may not show its own."""
    empty: Layout | None = None
    for entry in entries:
        with suppress(NoFrames):
            recording = read_poses(reader, entry.path, hints, need_objects=len(entries) == 1)
            if any(len(frame.poses) for frame in recording.frames):
                return recording.layout
            empty = empty or recording.layout
    if empty is None:
        raise MpgcnError(f"{entries[0].path} is empty{', like the rest' * (len(entries) > 1)}")
    return empty
