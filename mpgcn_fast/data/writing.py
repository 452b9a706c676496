"""From labelled clips to a dataset, through the gate."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mpgcn_fast.clips.clip import checked_clip, ids_of
from mpgcn_fast.clips.gate import settle_clip
from mpgcn_fast.data.gathering import Actors
from mpgcn_fast.data.lots import Splitting
from mpgcn_fast.data.marks import file_mark
from mpgcn_fast.data.spans import class_name
from mpgcn_fast.data.store import BACKGROUND, Dataset, DatasetInfo, LabelledClip
from mpgcn_fast.data.storing import store_clips
from mpgcn_fast.errors import MpgcnError, concerning
from mpgcn_fast.notes import Notes
from mpgcn_fast.options import Mirror, mirror_pairs
from mpgcn_fast.skeleton import Layout


class Import(NamedTuple):
    """What an importer gives."""

    info: DatasetInfo
    clips: Iterable[LabelledClip]
    total: int | None = None  # clips, for the progress bar
    notes: Notes | None = None  # complete once the clips have been read
    settled: bool = False  # the clips have passed the gate already
    as_published: bool = False  # their rows and lengths are meant as they are
    splitting: Splitting = "by clip"
    asked_facts: tuple[str, ...] | None = None  # None: all that the clips have


def write_dataset(path: str | Path, info: DatasetInfo, clips: Iterable[LabelledClip]) -> Dataset:
    """Stream clips or recordings into a new store. A failure leaves nothing behind."""
    if info.recordings and info.background is None:
        classes = tuple(dict.fromkeys((*info.classes, BACKGROUND)))
        info = replace(info, classes=classes, background=BACKGROUND)
    return write_import(Path(path), Import(info, clips))


def write_import(path: Path, given: Import) -> Dataset:
    notes, layout = Notes(), given.info.layout

    def settled() -> Iterator[LabelledClip]:
        clip = None
        for labelled in given.clips:
            clip = labelled.clip
            if given.info.recordings and not given.settled:
                with concerning(f"recording {labelled.name}"):
                    labelled = _settled_recording(layout, labelled, notes)
                clip = labelled.clip
            elif not given.settled:
                rows_are_slots = given.as_published or any(labelled.person_labels or ())
                with concerning(f"clip {labelled.name}"):
                    clip = settle_clip(layout, clip, notes, rows_are_slots, given.as_published)
            if not clip.poses.any():
                notes.name("empty clips, with nobody in them", labelled.name)
            yield replace(labelled, clip=clip)
        notes.add(given.notes or Notes())
        if clip is None and str(notes):
            raise MpgcnError(f"{path}: there are no clips to write ({notes})")

    splitting = "complete" if given.as_published else given.splitting
    dataset = store_clips(path, given.info, settled(), splitting, given.asked_facts, notes)
    present = set(dataset.as_clips().rows["label"].tolist())
    absent = (name for number, name in enumerate(given.info.classes) if number not in present)
    notes.name("classes with no clip, which a model cannot learn", *absent)
    notes.say(path)
    return dataset


def _settled_recording(layout: Layout, given: LabelledClip, notes: Notes) -> LabelledClip:
    stated = checked_clip(layout, given.clip)
    clip, events = settle_clip(layout, stated, notes, keep_length=True), given.events
    if any(event.track is not None for event in events):
        actors = Actors(clip, ids_of(stated.tracks, stated.poses))
        events = tuple(map(actors.with_stored_track, events))
    return replace(given, clip=clip, events=events)


def splitting_of(splits: Iterable[str | None]) -> Splitting:
    """Once a user gives any source's split, the others are for training."""
    return "by source" if any(splits) else "drawn"


def from_file(recording: Path, clips: Iterable[LabelledClip]) -> Iterator[LabelledClip]:
    mark = file_mark(recording)
    return (replace(labelled, file_mark=mark) for labelled in clips)


def with_mirror(info: DatasetInfo, mirror: Mirror | None) -> DatasetInfo:
    if (pairs := mirror_pairs(mirror)) is None:
        return info
    names = {class_name(name): name for name in (*info.classes, *info.person_classes)}
    spelt = tuple((names.get(class_name(a), a), names.get(class_name(b), b)) for a, b in pairs)
    return replace(info, mirrored_classes=spelt)
