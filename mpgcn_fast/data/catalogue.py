"""A user's recordings with their labels, from class folders or a CSV, split by source."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from mpgcn_fast.clips.recording import Recording
from mpgcn_fast.data.gathering import gathered
from mpgcn_fast.data.labels import read_labels
from mpgcn_fast.data.labels.found import Labels
from mpgcn_fast.data.labels.matching import spans_by_recording
from mpgcn_fast.data.spans import BACKGROUND, Span, class_name, split_named
from mpgcn_fast.data.store import DatasetInfo, LabelledClip, Split
from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.iterators import peeked
from mpgcn_fast.notes import Notes
from mpgcn_fast.skeleton import Layout, canonical_name
from mpgcn_fast.sources.folders import entries

UNLABELLED = "unlabelled"
MOST_DEPTH = 8


@dataclass(frozen=True)
class Entry:
    path: Path
    name: str
    source: str
    label: str = UNLABELLED  # of the whole, if it has no spans
    spans: tuple[Span, ...] = ()
    split: Split | None = None

    @property
    def labels(self) -> list[str]:
        return [span.label for span in self.spans] or [self.label]

    def clips(self, recording: Recording) -> Iterator[LabelledClip]:
        """The whole of a recording that has passed the gate, unless it is empty."""
        split = self.split or "train"
        first, frames = peeked(recording.frames)
        recording = replace(recording, frames=frames)
        if not first:
            recording.notes.name("empty, and left out", self.name)
        elif self.spans:
            whole = gathered(recording, self.name, self.spans)
            yield replace(whole, split=split, source=self.source)
        else:
            yield LabelledClip(self.name, recording.whole(), self.label, split, source=self.source)


@dataclass(frozen=True)
class Catalogue:
    entries: list[Entry]
    notes: Notes

    @staticmethod
    def find(
        root: Path,
        is_recording: Callable[[Path], bool],
        kind: str,
        labels: Path | None,
        objects: Path | None = None,
    ) -> "Catalogue":
        """`labels` and `objects` may lie among the recordings."""
        if not root.exists():
            raise MpgcnError(f"{root}: no such file or folder")
        known = {path.resolve() for path in (labels, objects) if path}
        recordings, others = _walk(root, is_recording, known, MOST_DEPTH)
        paths = {_name(path, root): path for path in recordings}
        if not paths:
            raise MpgcnError(f"{root}: found no {kind} there")
        if labels is None:
            found, notes = _by_folders(paths), Notes()
        else:
            stated = read_labels(labels)
            found, notes = _by_labels(paths, stated), stated.notes
        notes.name(f"not read as {kind}", *(_name(path, root) for path in others))
        classes = sorted({label for entry in found for label in entry.labels})
        notes.name("classes that are spelt nearly alike, and kept apart", *_lookalikes(classes))
        return Catalogue(found, notes)

    @property
    def has_events(self) -> bool:
        return any(entry.spans for entry in self.entries)

    def info(self, layout: Layout, description: str) -> DatasetInfo:
        classes = sorted({label for entry in self.entries for label in entry.labels})
        if BACKGROUND not in classes and self.has_events:
            classes.append(BACKGROUND)
        return DatasetInfo(
            layout,
            tuple(classes),
            description=description,
            background=BACKGROUND if BACKGROUND in classes else None,
            recordings=self.has_events,
        )


def _walk(
    path: Path, is_recording: Callable[[Path], bool], known: set[Path], depth: int
) -> tuple[list[Path], list[Path]]:
    """The recordings at or under `path`, and the files and folders that hold none."""
    found, others = list[Path](), list[Path]()
    for entry in entries(path) if path.is_dir() and depth else []:
        if entry.resolve() not in known:
            inner, unused = _walk(entry, is_recording, known, depth - 1)
            found += inner
            others += unused
    # A stray picture beside videos or class folders does not make their folder a recording.
    if found:
        return found, others
    return ([path], []) if is_recording(path) else ([], [path])


def _name(path: Path, root: Path) -> str:
    name = path.resolve().name if path == root else path.relative_to(root).as_posix()
    # In an ASCII locale, Python leaves the other bytes of a file's name undecoded.
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _by_labels(paths: dict[str, Path], labels: Labels) -> list[Entry]:
    spans, found = spans_by_recording(labels, paths), []
    split_folders = _split_folders(paths, least_depth=1)
    for name in filter(spans.__contains__, paths):
        own, where = spans[name], spans[name][-1].where
        splits = {span.split for span in own if span.split}
        sources = {span.source.lower(): span.source for span in own if span.source}
        for kind, stated in (("split", splits), ("source", sources)):
            if len(stated) > 1:
                raise MpgcnError(f"{where}: {name} is in two {kind}s; keep each video in one")
        split = next(iter(splits), split_folders.get(name.split("/")[0]))
        source = next(iter(sources.values()), name)
        found.append(Entry(paths[name], name, source, spans=tuple(own), split=split))
    unmentioned = [name for name in paths if name not in spans]
    labels.notes.name("skipped, since the labels have no row for them", *unmentioned)
    return found


def _split_folders(names: Iterable[str], least_depth: int) -> dict[str, Split]:
    """The top folders are splits only if all are. Beside `match`, `training` is a class."""
    tops = {name.split("/")[0] for name in names}
    deep = {name.split("/")[0] for name in names if name.count("/") >= least_depth}
    splits = {top: split for top in deep if (split := split_named(top))}
    return splits if len(splits) == len(tops) else {}


def _by_folders(paths: dict[str, Path]) -> list[Entry]:
    """`[split/]class/[source/]recording`"""
    found, splits = [], _split_folders(paths, least_depth=2)
    for name, path in paths.items():
        parts = name.split("/")
        split = splits.get(parts[0])
        label, *inner = parts[bool(split) :]
        source = inner[0] if len(inner) > 1 else name
        found.append(
            Entry(path, name, source, class_name(label) if inner else UNLABELLED, (), split)
        )
    loose = [entry for entry in found if entry.label == UNLABELLED]
    if 0 < len(loose) < len(found):
        raise MpgcnError(
            f"{loose[0].path} is in no class folder; move it into one, or give --labels"
        )
    _refuse_splits_beside_classes(found)
    return found


def _refuse_splits_beside_classes(found: list[Entry]) -> None:
    like_splits = [e for e in found if not e.split and split_named(e.label) and e.source != e.name]
    classes = {entry.label for entry in found}
    are_several = len({entry.label for entry in like_splits}) > 1
    for entry in like_splits:
        if are_several or class_name(entry.source) in classes:
            raise MpgcnError(
                f"{entry.path}: {entry.label} could be a split or a class; put every class folder "
                "inside a split's folder, or rename it"
            )


def _lookalikes(classes: Iterable[str]) -> list[str]:
    """Such as `lay-up` and `lay up`."""
    spellings: dict[str, list[str]] = {}
    for name in classes:
        spellings.setdefault(canonical_name(name).removesuffix("s") or name, []).append(name)
    return [" and ".join(map(repr, names)) for names in spellings.values() if len(names) > 1]
