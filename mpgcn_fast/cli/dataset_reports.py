"""The facts of a dataset or a model as text."""

from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mpgcn_fast.cli.tables import percent, table
from mpgcn_fast.data.splits import HOW_TO_CHOOSE, folds_of, split_clips
from mpgcn_fast.data.statistics import sources_by_split
from mpgcn_fast.data.store import SPLITS, Dataset
from mpgcn_fast.diagnostics.inspection import DatasetReport, ModelReport
from mpgcn_fast.model.detectors import Detectors
from mpgcn_fast.notes import some_of

MOST_SOURCES_SHOWN = 16
Facts = list[tuple[str, object]]


def of_inspection(report: DatasetReport | ModelReport, sheet: object) -> str:
    if isinstance(report, ModelReport):
        return _of_model(report)
    last = f"wrote {sheet}" if sheet else "For a contact sheet of clips, add --sheet FILE.png"
    return f"{of_dataset(report.dataset, _detections(report))}\n\n{last}"


def of_dataset(dataset: Dataset, more: Facts | None = None) -> str:
    dataset = dataset.as_clips()
    rows, info = dataset.rows, dataset.info
    facts: Facts = [("dataset", dataset.path), ("about", info.description), ("layout", info.layout)]
    facts += [*_detectors(info.detectors), ("clips", f"{len(dataset):,}")]
    facts += [
        ("frames a clip", _range(rows["frames"])),
        ("folds", len(folds_of(dataset)) or "none"),
    ]
    counts = np.zeros((len(info.classes), len(SPLITS)), int)
    splits = rows["split"].copy()
    if not folds_of(dataset):  # with folds, each has its own validation clips
        splits[split_clips(dataset, None)["val"]] = SPLITS.index("val")
    np.add.at(counts, (rows["label"], splits), 1)
    if counts[:, 1:].any():
        balance = [
            ["class", *SPLITS],
            *([name, *row] for name, row in zip(info.classes, counts, strict=True)),
        ]
    else:
        balance = [["class", "clips"], *map(list, zip(info.classes, counts[:, 0], strict=True))]
    if not folds_of(dataset):
        facts += _splits(
            dataset,
            [n for n, row in zip(info.classes, counts, strict=True) if row.any() and not row[0]],
        )
    return f"{table(facts + (more or []), text_columns=2)}\n\n{table(balance)}"


def _splits(dataset: Dataset, untrained_classes: list[str]) -> Facts:
    sources, fix = sources_by_split(dataset), f"add sources, or {HOW_TO_CHOOSE}"
    facts: Facts = [
        ("for testing", some_of(sources["test"], MOST_SOURCES_SHOWN) or f"none; {fix}"),
        ("for validation", some_of(sources["val"], MOST_SOURCES_SHOWN) or "none"),
    ]
    if dataset.drew_only_tests:
        return [*facts, ("for training", f"none, so `train` learns the test sources; {fix}")]
    if not sources["train"]:
        return [*facts, ("for training", f"none; {fix}")]
    if untrained_classes:
        facts.append(("not in training", f"{some_of(untrained_classes)}; {fix}"))
    return facts


def _of_model(report: ModelReport) -> str:
    spec = report.spec
    facts: Facts = [("layout", spec.layout), ("classes", ", ".join(spec.classes))]
    facts += [("person classes", ", ".join(spec.person_classes) or "none")]
    facts += _detectors(spec.detectors)
    origin = vars(spec.origin) | {"earlier": len(spec.origin.earlier)}
    origin["memory"] = "of its training clips" if spec.origin.memory else "none"
    sections = {"clip": asdict(spec.clip), "origin": origin, **spec.network_sections()}
    for section, values in sections.items():
        facts += [(f"{section}.{key}", value) for key, value in values.items()]
    if report.values is not None:
        facts.append(("stored values", f"{report.values:,}"))
    return table(facts, text_columns=2)


def _detectors(detectors: Detectors | None) -> Facts:
    if detectors is None:
        return []
    objects = [
        (f"{o.name} detector", f"{o.weights.path}, class {o.class_name}") for o in detectors.objects
    ]
    return [("pose detector", f"{detectors.pose.path}, at {detectors.image_size} pixels"), *objects]


def _detections(report: DatasetReport) -> Facts:
    dataset, found, shared = report.dataset, report.statistics, report.shared_sources
    facts: Facts = [("sampled clips", f"{found.clips:,}")] if found.clips < len(dataset) else []
    facts += [
        ("people a frame", _range(found.people)),
        ("dropped", f"{percent(found.dropped)} of them, with {report.slots} slots"),
        ("frames a track", _range(found.track_frames)),
        ("unbroken in a slot", f"{found.unbroken_frames:.1f} frames on average"),
    ]
    for item, share in zip(dataset.info.layout.objects, found.objects_missing, strict=True):
        facts.append((f"{item.name} missing", f"{percent(share)} of the frames"))
    examples = "; ".join(f"{name} ({', '.join(shared[name])})" for name in [*shared][:5])
    unknown = "unknown: the clips name no video" if not dataset.sources else "none"
    return [
        *facts,
        ("videos in several splits", f"{len(shared)}: {examples}" if shared else unknown),
    ]


def _range(values: NDArray[Any]) -> str:
    if not len(values):
        return "none"
    low, high = values.min(), values.max()
    return f"{low:,}" if low == high else f"{low:,} to {high:,}, median {np.median(values):g}"
