"""False alarms and the delay to the alert, on the fight clips joined into recordings by source.

POSES holds `poses/CLASS/SOURCE/CLIP.npz` and `folds.csv`; docs/accuracy.md gives their source.
"""

import argparse
import csv
import random
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import numpy as np

import mpgcn_fast as mpgcn
from mpgcn_fast.cli import reports
from mpgcn_fast.data import DatasetInfo, LabelledClip, write_dataset
from mpgcn_fast.data.store import BACKGROUND, Dataset, LabelledEvent
from mpgcn_fast.skeleton import Layout

FIGHT = "fight"


def joined(source: str, files: list[Path], fold: int) -> LabelledClip:
    """Each clip lasts two seconds, so those of one class follow on and make one longer span."""
    classes = [FIGHT, BACKGROUND]
    random.Random(source).shuffle(classes)
    files = sorted(files, key=lambda file: (classes.index(file.parts[-3]), file.name))
    clips, events, start = [np.load(file) for file in files], [], 0
    for label, run in groupby(zip(files, clips, strict=True), lambda pair: pair[0].parts[-3]):
        end = start + sum(len(clip["poses"]) for _, clip in run)
        events += [LabelledEvent(start, end, label)] * (label == FIGHT)
        start = end
    poses, scores = (np.concatenate([clip[name] for clip in clips]) for name in ("poses", "scores"))
    size, fps = tuple(clips[0]["frame_size"].tolist()), float(clips[0]["fps"])
    whole = mpgcn.Clip(poses, None, size, fps, tracks=np.full(scores.shape, -1), scores=scores)
    return LabelledClip(
        f"{source}-{fps:.0f}fps", whole, fold=fold, source=source, events=tuple(events)
    )


def recordings(folder: Path) -> Iterator[LabelledClip]:
    with (folder / "folds.csv").open() as table:
        for row in csv.DictReader(table):
            files = list(folder.glob(f"poses/*/{row['source']}/*.npz"))
            rates = {file: round(float(np.load(file)["fps"])) for file in files}
            for rate in sorted(set(rates.values())):  # one source has two
                own = [file for file in files if rates[file] == rate]
                yield joined(row["source"], own, int(row["fold"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("poses", type=Path, metavar="POSES")
    parser.add_argument("output", type=Path, help="a folder for the dataset and the runs")
    parser.add_argument("--models", nargs="*", default=["continuous", "mpgcn"])
    parser.add_argument("--width")
    parser.add_argument("--epochs", type=int)
    options = parser.parse_args()
    dataset = options.output / "dataset"
    if not Dataset.is_at(dataset):
        layout, classes = Layout.of("coco17", [], "xyc"), (FIGHT, BACKGROUND)
        info = DatasetInfo(
            layout, classes, mirrored_classes=(), background=BACKGROUND, recordings=True
        )
        write_dataset(dataset, info, recordings(options.poses))
    for model in options.models:
        run, sizes = options.output / model, {"width": options.width, "epochs": options.epochs}
        mpgcn.train(dataset, run, model=model, fold="all", resume=True, **sizes)
        print(f"{model}\n{reports.of_evaluation(mpgcn.evaluate(run, dataset, timeline=True))}")


if __name__ == "__main__":
    main()
