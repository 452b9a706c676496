"""The surveillance fights. Their folder holds `poses/CLASS/SOURCE/CLIP.npz` and `folds.csv`."""

import csv
import random
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import numpy as np

from mpgcn_fast import Clip
from mpgcn_fast.data import DatasetInfo, LabelledClip
from mpgcn_fast.data.store import BACKGROUND, LabelledEvent
from mpgcn_fast.skeleton import Layout

FIGHT = "fight"
INFO = DatasetInfo(
    Layout.of("coco17", [], "xyc"), (FIGHT, BACKGROUND), mirrored_classes=(), background=BACKGROUND
)


def clips(folder: Path) -> Iterator[LabelledClip]:
    for source, fold, files in _sources(folder):
        for file in files:
            name = f"{_label(file)}/{source}/{file.stem}"
            yield LabelledClip(name, _joined([file]), _label(file), fold=fold, source=source)


def recordings(folder: Path) -> Iterator[LabelledClip]:
    for source, fold, files in _sources(folder):
        rates = {file: round(float(np.load(file)["fps"])) for file in files}
        for rate in sorted(set(rates.values())):  # one source has two
            yield _recording(source, [file for file in files if rates[file] == rate], fold)


def _recording(source: str, files: list[Path], fold: int) -> LabelledClip:
    """Each clip lasts two seconds, so those of one class follow on and make one longer span."""
    classes = [FIGHT, BACKGROUND]
    random.Random(source).shuffle(classes)
    files = sorted(files, key=lambda file: (classes.index(_label(file)), file.name))
    events, start = [], 0
    for label, run in groupby(files, _label):
        end = start + sum(len(np.load(file)["scores"]) for file in run)
        events += [LabelledEvent(start, end, label)] * (label == FIGHT)
        start = end
    whole = _joined(files)
    return LabelledClip(
        f"{source}-{whole.fps:.0f}fps", whole, fold=fold, source=source, events=tuple(events)
    )


def _sources(folder: Path) -> Iterator[tuple[str, int, list[Path]]]:
    """Each source video's name, fold and clips."""
    with (folder / "folds.csv").open() as table:
        for row in csv.DictReader(table):
            files = sorted(folder.glob(f"poses/*/{row['source']}/*.npz"))
            yield row["source"], int(row["fold"]), files


def _label(file: Path) -> str:
    return file.parts[-3]


def _joined(files: list[Path]) -> Clip:
    parts = [np.load(file) for file in files]
    poses, scores = (np.concatenate([part[name] for part in parts]) for name in ("poses", "scores"))
    size, fps = tuple(parts[0]["frame_size"].tolist()), float(parts[0]["fps"])
    return Clip(poses, None, size, fps, tracks=np.full(scores.shape, -1), scores=scores)
