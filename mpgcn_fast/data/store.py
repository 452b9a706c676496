"""The dataset store: a folder of flat, memory-mapped arrays. docs/data.md has the format."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import DTypeLike, NDArray

from mpgcn_fast.data.clip import Clip, checked_clip
from mpgcn_fast.errors import MpgcnError, concerning, require_range, require_version, unknown
from mpgcn_fast.files import require_vacant, staged
from mpgcn_fast.schema import parse
from mpgcn_fast.skeleton import Layout, Pairs, require_distinct

FORMAT_VERSION = 1
MAX_CLASSES = 10_000
Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = get_args(Split)

# One row a clip. Each `*_at` is where the clip's items start in the file of that name.
ROW = np.dtype(
    [(f"{name}_at", "<i8") for name in ("poses", "objects", "person_labels", "names")]
    + [(name, "<i4") for name in ("frames", "people", "name_length", "label", "split", "fold")]
    + [(name, "<i4") for name in ("source", "width", "height")]
    + [("fps", "<f4")]
)
FILES: dict[str, DTypeLike] = {
    "clips": ROW,
    "poses": "<f4",
    "objects": "<f4",
    "person_labels": "<i2",
    "names": "u1",
}


@dataclass(frozen=True)
class DatasetInfo:
    layout: Layout
    classes: tuple[str, ...]
    person_classes: tuple[str, ...] = ()
    # Classes that swap in a mirror image. None: undeclared, so training never mirrors.
    mirrored_classes: Pairs | None = None
    description: str = ""

    def __post_init__(self) -> None:
        require_range("the number of classes", len(self.classes), 1, MAX_CLASSES)
        require_range("the number of person classes", len(self.person_classes), 0, MAX_CLASSES)
        require_distinct("class", self.classes)
        swapped = [name for pair in self.mirrored_classes or () for name in pair]
        require_distinct("mirrored class", swapped)
        for name in swapped:
            _number_of("class", name, self.classes)


@dataclass(frozen=True)
class LabelledClip:
    name: str
    clip: Clip
    label: str
    split: Split = "train"
    fold: int = 0  # from 1, for cross-validation: the clip is a test clip in that fold only
    source: str | None = None  # the video or session; validation never divides one
    person_labels: tuple[str | None, ...] | None = None


class Dataset:
    """An open store. Nothing is read until it is used."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        index = self.path / "dataset.json"
        if not index.is_file():
            raise MpgcnError(
                f"{path} is not a dataset (no dataset.json); make one with `mpgcn import`"
            )
        with concerning(index, ValueError):
            header = json.loads(index.read_bytes())
            version = header.pop("format_version", None) if isinstance(header, dict) else None
            require_version("dataset", version, FORMAT_VERSION)
            stored = parse(_Header, header)
            sizes = dict(zip(FILES, stored.sizes, strict=True))
        self.info, self.fingerprint, self.sources = stored.info, stored.fingerprint, stored.sources
        self._arrays = {name: self._map(name, size) for name, size in sizes.items()}
        self.rows = self._arrays["clips"]
        self._check_rows()

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> LabelledClip:
        row = self.rows[index]
        labels = self._slice("person_labels", row, int(row["people"]))
        names = self.info.person_classes
        return LabelledClip(
            self.name(index),
            self.clip(index),
            self.info.classes[row["label"]],
            SPLITS[row["split"]],
            int(row["fold"]),
            self.sources[row["source"]] if row["source"] >= 0 else None,
            tuple(names[i] if i >= 0 else None for i in labels) if names else None,
        )

    def clip(self, index: int) -> Clip:
        row, layout = self.rows[index], self.info.layout
        frames, people, channels = int(row["frames"]), int(row["people"]), layout.channels
        return Clip(
            self._slice("poses", row, frames, people, len(layout.skeleton.joints), channels),
            self._slice("objects", row, frames, len(layout.objects), channels),
            (int(row["width"]), int(row["height"])) if row["height"] else None,
            float(row["fps"]) or None,
            layout.skeleton.name,
        )

    def name(self, index: int) -> str:
        row = self.rows[index]
        return self._slice("names", row, int(row["name_length"])).tobytes().decode(errors="replace")

    def find(self, name: str) -> int:
        return _number_of("clip", name, tuple(map(self.name, range(len(self)))))

    def _slice(self, name: str, row: Any, *shape: int) -> NDArray[Any]:
        start, count = int(row[f"{name}_at"]), 1
        for size in shape:
            count *= size
        if not 0 <= start <= len(self._arrays[name]) - count:
            raise MpgcnError(
                f"{self.path}: a clip lies outside {name}.bin; import the dataset again"
            )
        return self._arrays[name][start : start + count].reshape(shape)

    def _map(self, name: str, size: int) -> NDArray[Any]:
        file, dtype = self.path / f"{name}.bin", np.dtype(FILES[name])
        if not file.is_file() or file.stat().st_size != size * dtype.itemsize:
            raise MpgcnError(f"{file} is missing or cut short; copy or import the dataset again")
        return np.asarray(np.memmap(file, dtype, mode="r")) if size else np.empty(0, dtype)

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


@dataclass(frozen=True)
class _Header:
    info: DatasetInfo
    fingerprint: str
    sources: tuple[str, ...]
    sizes: tuple[int, ...]  # items in each of FILES


def write_dataset(path: str | Path, info: DatasetInfo, clips: Iterable[LabelledClip]) -> Dataset:
    """Stream clips into a new store. A failure leaves nothing behind."""
    path = Path(path)
    require_vacant(path)
    sizes = dict.fromkeys(FILES, 0)
    sources: dict[str, int] = {}
    digest = hashlib.sha256()
    with staged(path.resolve()) as draft, ExitStack() as stack:
        draft.mkdir()
        files = {name: stack.enter_context((draft / f"{name}.bin").open("wb")) for name in FILES}
        for labelled in clips:
            with concerning(f"clip {labelled.name}"):
                arrays = _encode(info, labelled, sizes, sources)
            for name, array in arrays.items():
                content = np.asarray(array, FILES[name]).tobytes()
                files[name].write(content)
                digest.update(content)
                sizes[name] += array.size
        if not sizes["clips"]:
            raise MpgcnError(f"{path}: there are no clips to write")
        header = _Header(info, digest.hexdigest()[:16], tuple(sources), tuple(sizes.values()))
        text = json.dumps({"format_version": FORMAT_VERSION} | asdict(header))
        (draft / "dataset.json").write_text(text)
    return Dataset(path)


def _encode(
    info: DatasetInfo, labelled: LabelledClip, sizes: dict[str, int], sources: dict[str, int]
) -> dict[str, NDArray[Any]]:
    clip = checked_clip(info.layout, labelled.clip)
    assert clip.objects is not None
    frames, people = clip.poses.shape[:2]
    actions = labelled.person_labels or (None,) * people
    if len(actions) != people:
        raise MpgcnError(f"{len(actions)} person labels for {people} people")
    require_range("fold", labelled.fold, 0, 1000)
    name = labelled.name.encode()
    row = (
        *(sizes[file] for file in ("poses", "objects", "person_labels", "names")),
        frames,
        people,
        len(name),
        _number_of("class", labelled.label, info.classes),
        _number_of("split", labelled.split, SPLITS),
        labelled.fold,
        -1 if labelled.source is None else sources.setdefault(str(labelled.source), len(sources)),
        *(clip.frame_size or (0, 0)),
        clip.fps or 0,
    )
    numbers = [
        -1 if a is None else _number_of("person class", a, info.person_classes) for a in actions
    ]
    return {
        "clips": np.array([row], ROW),
        "poses": clip.poses,
        "objects": clip.objects,
        "person_labels": np.array(numbers),
        "names": np.frombuffer(name, np.uint8),
    }


def _number_of(kind: str, name: str, names: tuple[str, ...]) -> int:
    if name not in names:
        raise unknown(kind, name, names)
    return names.index(name)
