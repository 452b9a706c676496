"""The dataset store: a folder of flat, memory-mapped arrays. docs/data.md has the format."""

import copy
import hashlib
import json
import math
import zlib
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, cast, get_args

import numpy as np
from numpy.typing import DTypeLike, NDArray

from mpgcn_fast.clips.clip import Clip, ids_of, padded_clip
from mpgcn_fast.clips.mapping import LayoutMap
from mpgcn_fast.data.checksums import BlockChecker, blocks_in, damaged
from mpgcn_fast.errors import MpgcnError, concerning, require_range, require_version, unknown
from mpgcn_fast.model.detectors import Detectors
from mpgcn_fast.model.task import MAX_CLASSES
from mpgcn_fast.model.version_1 import scale_of_confidences
from mpgcn_fast.schema import parse
from mpgcn_fast.skeleton import MAX_FACTS, Fact, Layout, Pairs, require_distinct

FORMAT_VERSION = 3
BACKGROUND = "background"
Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = get_args(Split)

# One row a clip or recording. Each `*_at` is where its items start in the file of that name, or -1.
PARTS = ("poses", "objects", "tracks", "scores", "person_labels", "names")
ROW = np.dtype(
    [(f"{name}_at", "<i8") for name in PARTS]
    + [(name, "<i4") for name in ("frames", "people", "name_length", "label", "split", "fold")]
    + [(name, "<i4") for name in ("source", "width", "height")]
    + [("fps", "<f4")]
)
ORIGIN = np.dtype([("lot", "<f8"), ("file", "<u8")])  # one a clip: see lots.py and marks.py
# The next four name the row that they belong to, and are in its order.
CLOCK = np.dtype([("row", "<i4"), ("start_time", "<f8"), ("frame_step", "<f8")])
EVENT = np.dtype(
    [("row", "<i4"), ("label", "<i4"), ("track", "<i4"), ("start", "<f8"), ("end", "<f8")]
)
PERSON = np.dtype([("row", "<i4"), ("track", "<i4"), ("values", "i1", MAX_FACTS)])  # -1 is none
CUT = np.dtype(  # a clip of a recording; its start and end are on the source's clock
    [(name, "<i4") for name in ("row", "label", "first", "frames", "people")]
    + [("start", "<f8"), ("end", "<f8")]
)
FILES: dict[str, DTypeLike] = {
    "clips": ROW,
    "poses": "<f4",
    "objects": "<f4",
    "tracks": "<i4",
    "scores": "<f4",
    "person_labels": "<i2",
    "names": "u1",
    "origins": ORIGIN,
    "clocks": CLOCK,
    "events": EVENT,
    "facts": PERSON,
    "cuts": CUT,
}
_OLDER_FILES = {1: ("clips", *PARTS), 2: ("clips", *PARTS, "origins")}
_QUICK_BYTES = 64 << 20  # version 1 can only be checked whole, so a larger one is not when it opens
_SAMPLED_POINTS = 4096


@dataclass(frozen=True)
class DatasetInfo:
    layout: Layout
    classes: tuple[str, ...]
    person_classes: tuple[str, ...] = ()
    # Classes or person classes that swap in a mirror. None: undeclared, so training never mirrors.
    mirrored_classes: Pairs | None = None
    description: str = ""
    merged_classes: Pairs = ()  # pairs that merged accuracy does not tell apart
    background: str | None = None  # the class that means that nothing is happening
    detectors: Detectors | None = None
    recordings: bool = False  # each row is a whole recording with its events, and not a clip
    facts: tuple[Fact, ...] = ()

    def __post_init__(self) -> None:
        require_range("the number of facts", len(self.facts), 0, MAX_FACTS)
        if self.recordings and self.person_classes:
            raise MpgcnError("a recording has no person classes; name the track in each event")
        require_distinct("fact", [fact.name for fact in self.facts])
        require_range("the number of classes", len(self.classes), 1, MAX_CLASSES)
        require_range("the number of person classes", len(self.person_classes), 0, MAX_CLASSES)
        require_distinct("class", self.classes)
        require_distinct("person class", self.person_classes)
        swapped = [name for pair in self.mirrored_classes or () for name in pair]
        require_distinct("mirrored class", swapped)
        for name in swapped:
            number_of("class", name, self.classes + self.person_classes)
        for pair in (*self.merged_classes, filter(None, [self.background])):
            for name in pair:
                number_of("class", name, self.classes)


@dataclass(frozen=True)
class LabelledEvent:
    start: float  # in frames, from its recording's first
    end: float  # the first moment after it; for an instant, the start
    label: str
    track: int | None = None  # who acted. Several people have an event each


@dataclass(frozen=True)
class LabelledClip:
    """A clip with its label, or a recording with its events."""

    name: str
    clip: Clip
    label: str = BACKGROUND
    split: Split = "train"
    fold: int = 0  # from 1, for cross-validation: the clip is a test clip in that fold only
    source: str | None = None  # the video or session; validation never divides one
    person_labels: tuple[str | None, ...] | None = None
    file_mark: int = 0  # of the video or pose file that it came from, if that is known
    events: tuple[LabelledEvent, ...] = ()
    start_time: float = 0.0  # of a recording's first frame, on its source's clock
    frame_step: float = 1.0  # above 1 where it holds only every nth frame of its source


class Dataset:
    """An open store. Nothing is read until it is used."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        index = self.path / "dataset.json"
        if not Dataset.is_at(self.path):
            raise MpgcnError(
                f"{path} is not a dataset (no dataset.json); make one with `mpgcn import`"
            )
        with concerning(index, ValueError):
            header = json.loads(index.read_bytes())
            version = header.pop("format_version", None) if isinstance(header, dict) else None
            require_version("dataset", version, FORMAT_VERSION)
            self.version = cast(int, version)
            checksum = header.pop("checksum", None) if self.version > 1 else None
            stored = parse(Header, header)
            files = _OLDER_FILES.get(self.version, tuple(FILES))
            sizes = dict(zip(files, stored.sizes, strict=True))
        self.info, self.fingerprint, self.sources = stored.info, stored.fingerprint, stored.sources
        self._tests_drawn = stored.tests_drawn
        self._arrays = {name: self._map(name, size) for name, size in sizes.items()}
        self.rows = self._arrays["clips"]
        self._stored_layout = self.info.layout
        self._mapping: LayoutMap | None = None
        self._checkers = self._open_checkers(header, checksum) if self.version > 1 else {}
        self._check_rows()
        self._is_checked = self.version > 1  # or will be, as it is read
        if sum(array.nbytes for array in self._arrays.values()) <= _QUICK_BYTES:
            self.require_intact()
        self.confidence_scale = self._sampled_confidence_scale() if self.version == 1 else 1.0

    @property
    def holds(self) -> str:
        return "recordings" if self.info.recordings else "clips"

    @property
    def has_lots(self) -> bool:
        return self.version > 1 and not np.isnan(self.lots[0])

    @property
    def lots(self) -> NDArray[np.float64]:
        return self._arrays["origins"]["lot"]

    @property
    def file_marks(self) -> NDArray[np.uint64]:
        origins = self._arrays.get("origins")
        return np.broadcast_to(np.uint64(0), len(self)) if origins is None else origins["file"]

    @property
    def draws_validation(self) -> bool:
        return not (self.rows["split"] == SPLITS.index("val")).any()

    @property
    def drew_only_tests(self) -> bool:
        """As one recording alone may."""
        return self._tests_drawn and bool((self.rows["split"] == SPLITS.index("test")).all())

    def validates_otherwise(self, drawn_by_lots: bool) -> bool:
        """Whether another import of the same clips, which drew that way, held out other ones."""
        return drawn_by_lots != self.has_lots and self.draws_validation

    def require_intact(self) -> None:
        """For those who are about to read much of it. A version 1 store is read whole, once."""
        if self._is_checked:
            return
        digest = hashlib.sha256()
        for index in range(len(self)):
            digest.update(self.rows[index].tobytes())
            for part in self._parts(self._row(index)).values():
                digest.update(part.tobytes())
        if digest.hexdigest()[:16] != self.fingerprint:
            raise damaged(self.path)
        self._is_checked = True

    @staticmethod
    def is_at(path: Path) -> bool:
        return (path / "dataset.json").is_file()

    def seen_as(self, layout: Layout) -> "Dataset":
        """The same clips in a model's layout, or an error that says why they cannot be."""
        view, mapping = copy.copy(self), LayoutMap(self._stored_layout, layout, self.path)
        same = mapping.changes_nothing and layout == self._stored_layout
        view.info, view._mapping = replace(self.info, layout=layout), None if same else mapping
        return view

    def as_clips(self) -> "Dataset":
        """For a clip model: each event of each recording as a clip, and the background between."""
        return ClipsOfRecordings(self) if self.info.recordings else self

    @property
    def cuts(self) -> NDArray[Any]:
        """Where the clips of `as_clips` lie."""
        return self._arrays.get("cuts", np.empty(0, CUT))

    @property
    def event_rows(self) -> NDArray[Any]:
        """The events of all recordings, as `EVENT`."""
        return self._arrays["events"] if self.info.recordings else np.empty(0, EVENT)

    @property
    def instant_classes(self) -> tuple[str, ...]:
        """Those whose events have no length."""
        events = self.event_rows
        labels = np.unique(events["label"][events["start"] == events["end"]])
        return tuple(self.info.classes[label] for label in labels)

    def events(self, index: int) -> tuple[LabelledEvent, ...]:
        """In the order of their starts. A clip has none."""
        return tuple(
            LabelledEvent(start, end, self.info.classes[label], None if track < 0 else track)
            for _, label, track, start, end in self._own(self.event_rows, index).tolist()
        )

    def timed_events(self, index: int) -> tuple[LabelledEvent, ...]:
        """The same in seconds, if it has a frame rate: as a timeline of `clip(index)` has them."""
        rate = float(self.rows["fps"][index]) or 1
        return tuple(replace(e, start=e.start / rate, end=e.end / rate) for e in self.events(index))

    def start_time(self, index: int) -> float:
        """Of a recording's first frame: in seconds, or with no frame rate in frames."""
        return float(self._arrays["clocks"]["start_time"][index]) if self.info.recordings else 0.0

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> LabelledClip:
        row = self.rows[index]
        labels = self.person_labels(index)
        names = self.info.person_classes
        return LabelledClip(
            self.name(index),
            self.clip(index),
            self.info.classes[row["label"]],
            SPLITS[row["split"]],
            int(row["fold"]),
            self.sources[row["source"]] if row["source"] >= 0 else None,
            tuple(names[i] if i >= 0 else None for i in labels) if names else None,
            int(self.file_marks[index]),
            self.events(index),
            self.start_time(index),
            float(self._arrays["clocks"]["frame_step"][index]) if self.info.recordings else 1.0,
        )

    def clip(self, index: int, frames: range | None = None) -> Clip:
        """With confidences from 0 to 1. A recording always has tracks."""
        clip, scale = self.stored_clip(index, frames), self.confidence_scale
        if self.info.recordings:
            clip = replace(clip, tracks=ids_of(clip.tracks, clip.poses))
        if scale == 1:
            return clip
        assert clip.objects is not None
        divisors = np.array([1, 1, scale], np.float32)[: clip.poses.shape[-1]]
        scores = clip.scores
        if scores is not None and scores.max(initial=0) > 1:
            scores = scores / np.float32(scale)
        return replace(
            clip, poses=clip.poses / divisors, objects=clip.objects / divisors, scores=scores
        )

    def stored_clip(self, index: int, frames: range | None = None) -> Clip:
        """With confidences from 0 to `confidence_scale`."""
        clip = self._unmapped_clip(index, frames)
        return self._mapping.clip(clip) if self._mapping else clip

    def _unmapped_clip(self, index: int, frames: range | None = None) -> Clip:
        row = self._row(index)
        parts = self._parts(row, frames)
        return Clip(
            parts["poses"],
            parts["objects"],
            (row["width"], row["height"]) if row["height"] else None,
            row["fps"] or None,
            self._stored_layout.skeleton.name,
            parts.get("tracks"),
            parts.get("scores"),
            self._facts(index) if self.info.facts else None,
        )

    def _facts(self, index: int) -> dict[int, dict[str, str]]:
        people = self._own(self._arrays["facts"], index)
        return {
            track: {
                fact.name: fact.values[value]
                for fact, value in zip(self.info.facts, values, strict=False)
                if value >= 0
            }
            for track, values in zip(
                people["track"].tolist(), people["values"].tolist(), strict=True
            )
        }

    def _own(self, items: NDArray[Any], index: int) -> NDArray[Any]:
        row, rows = range(len(self))[index], items["row"]
        return items[bisect_left(rows, row) : bisect_right(rows, row)]

    def person_labels(self, index: int) -> NDArray[np.int16]:
        """The number of each person's action, or -1."""
        row = self._row(index)
        return self._slice("person_labels", row, row["people"])

    def name(self, index: int) -> str:
        row = self._row(index)
        return self._slice("names", row, row["name_length"]).tobytes().decode(errors="replace")

    def find(self, name: str) -> int:
        return number_of("recording" if self.info.recordings else "clip", name, self.names())

    def names(self) -> tuple[str, ...]:
        return tuple(map(self.name, range(len(self))))

    def _row(self, index: int) -> dict[str, Any]:
        return dict(zip(ROW.names or (), self.rows.item(index), strict=True))

    def _parts(self, row: dict[str, Any], frames: range | None = None) -> dict[str, NDArray[Any]]:
        """A clip's share of each file, in the order in which they are written."""
        layout, people = self._stored_layout, row["people"]
        frames = range(row["frames"]) if frames is None else frames
        of_a_frame = {
            "poses": (people, len(layout.skeleton.joints), layout.channels),
            "objects": (len(layout.objects), layout.channels),
            **{name: (people,) for name in ("tracks", "scores") if row[f"{name}_at"] >= 0},
        }
        return {
            name: self._slice(name, row, len(frames), *shape, skip=frames.start * math.prod(shape))
            for name, shape in of_a_frame.items()
        } | {
            "person_labels": self._slice("person_labels", row, people),
            "names": self._slice("names", row, row["name_length"]),
        }

    def _slice(self, name: str, row: dict[str, Any], *shape: int, skip: int = 0) -> NDArray[Any]:
        start, count = row[f"{name}_at"] + skip, math.prod(shape)
        if not 0 <= start <= len(self._arrays[name]) - count:
            raise MpgcnError(
                f"{self.path}: a clip lies outside {name}.bin; import the dataset again"
            )
        if self._checkers:
            self._checkers[name].check_items(start, count)
        return self._arrays[name][start : start + count].reshape(shape)

    def _map(self, name: str, size: int) -> NDArray[Any]:
        file, dtype = self.path / f"{name}.bin", np.dtype(FILES[name])
        if not file.is_file() or file.stat().st_size != size * dtype.itemsize:
            raise MpgcnError(f"{file} is missing or cut short; copy or import the dataset again")
        return np.asarray(np.memmap(file, dtype, mode="r")) if size else np.empty(0, dtype)

    def _open_checkers(self, header: dict[str, Any], checksum: object) -> dict[str, BlockChecker]:
        """Checks all that is read at once, and a sample of the rest."""
        file = self.path / "checksums.bin"
        content = file.read_bytes() if file.is_file() else b""
        counts = [blocks_in(array.nbytes) for array in self._arrays.values()]
        if len(content) != 4 * sum(counts):
            raise damaged(file)
        if checksum != header_checksum(header, content):
            raise damaged(self.path)
        each = np.split(np.frombuffer(content, "<u4"), np.cumsum(counts[:-1]))
        checkers = {
            name: BlockChecker(self.path / f"{name}.bin", array, sums)
            for (name, array), sums in zip(self._arrays.items(), each, strict=True)
        }
        for name, checker in checkers.items():
            if name in PARTS:
                checker.check_sample()
            else:
                checker.check_items(0, len(self._arrays[name]))
        return checkers

    def _sampled_confidence_scale(self) -> float:
        """Version 1 stored confidences as they came."""
        layout = self._stored_layout
        if layout.channels == layout.axes:
            return 1.0
        confidences = self._arrays["poses"][layout.axes :: layout.channels]
        # In runs, so that few pages are read.
        runs = np.array_split(confidences, 16)
        return scale_of_confidences(np.concatenate([run[:_SAMPLED_POINTS] for run in runs]))

    def _check_rows(self) -> None:
        bounds = {
            "frames": (1, np.inf),
            "people": (0, np.inf),
            "label": (0, len(self.info.classes) - 1),
            "split": (0, len(SPLITS) - 1),
            "source": (-1, len(self.sources) - 1),
        }
        for column, (low, high) in bounds.items():
            if not len(self) or self.rows[column].min() < low or self.rows[column].max() > high:
                raise MpgcnError(
                    f"{self.path}: clips.bin is damaged ({column}); import the dataset again"
                )


class ClipsOfRecordings(Dataset):
    """A view of one store, with its fingerprint. Each clip is in its recording's split."""

    def __init__(self, recordings: Dataset) -> None:
        vars(self).update(vars(recordings))
        self.recordings, cuts = recordings, recordings.cuts
        self.info = replace(recordings.info, recordings=False)
        self._arrays = self._arrays | {"origins": self._arrays["origins"][cuts["row"]]}
        self.rows = recordings.rows[cuts["row"]]
        for column in ("label", "frames", "people"):
            self.rows[column] = cuts[column]

    def name(self, index: int) -> str:
        cut = self.cuts[index]
        return f"{self.recordings.name(cut['row'])}@{max(cut['start'], 0):.2f}-{cut['end']:.2f}"

    def _unmapped_clip(self, index: int, frames: range | None = None) -> Clip:
        """The clip around an instant may reach past its recording, and is empty there."""
        row, _, first, length, people, *_ = self.cuts.item(index)
        held = range(self.recordings.rows["frames"][row])[max(first, 0) : first + length]
        clip = self.recordings._unmapped_clip(row, held)
        arrays = {name: getattr(clip, name) for name in ("poses", "tracks", "scores")}
        clip = replace(clip, **{name: a[:, :people] for name, a in arrays.items() if a is not None})
        before, after = held.start - first, first + length - held.stop
        return padded_clip(clip, before, after) if before or after else clip


@dataclass(frozen=True)
class Header:
    info: DatasetInfo
    fingerprint: str
    sources: tuple[str, ...]
    sizes: tuple[int, ...]  # items in each of FILES
    tests_drawn: bool = False  # by lot, and not chosen by a user or a publisher


def header_checksum(header: dict[str, Any], block_sums: bytes) -> int:
    return zlib.crc32(json.dumps(header).encode() + block_sums)


def number_of(kind: str, name: str, names: tuple[str, ...]) -> int:
    if name not in names:
        raise unknown(kind, name, names)
    return names.index(name)
