"""The facts of a dataset or a model as text."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mpgcn_fast.cli.tables import duration, percent, table
from mpgcn_fast.data.splits import HOW_TO_CHOOSE, folds_of
from mpgcn_fast.data.statistics import class_counts, sources_by_split
from mpgcn_fast.data.store import SPLITS, Dataset
from mpgcn_fast.diagnostics.inspection import DatasetReport, ModelReport
from mpgcn_fast.model.continuous import ContinuousSpec
from mpgcn_fast.model.detectors import Detectors
from mpgcn_fast.notes import some_of
from mpgcn_fast.skeleton import Fact

MOST_SOURCES_SHOWN = 16
Facts = list[tuple[str, object]]


def of_inspection(report: DatasetReport | ModelReport, sheet: object) -> str:
    if isinstance(report, ModelReport):
        return _of_model(report)
    last = f"wrote {sheet}" if sheet else "For a contact sheet of clips, add --sheet FILE.png"
    return f"{of_dataset(report.dataset, _detections(report))}\n\n{last}"


def of_dataset(dataset: Dataset, more: Facts | None = None) -> str:
    rows, info = dataset.rows, dataset.info
    facts: Facts = [("dataset", dataset.path), ("about", info.description), ("layout", info.layout)]
    facts += [*_detectors(info.detectors), *_facts_of_people(info.facts)]
    facts += [(dataset.holds, f"{len(dataset):,}{_length(dataset)}")]
    facts += [
        (f"frames a {dataset.holds.removesuffix('s')}", _range(rows["frames"])),
        ("folds", len(folds_of(dataset)) or "none"),
    ]
    counts = dict(zip(info.classes, class_counts(dataset).tolist(), strict=True))
    if not folds_of(dataset):
        facts += _splits(dataset, [name for name, row in counts.items() if any(row) and not row[0]])
    if any(any(row[1:]) for row in counts.values()):
        titles: list[str] = [*SPLITS]
    else:
        titles = ["events" if info.recordings else "clips"]
    balance: list[list[object]] = [["class", *titles]]
    balance += [[name, *row[: len(titles)]] for name, row in counts.items()]
    if info.recordings:
        kinds = ["each lasts", *_event_lengths(dataset)]
        balance = [[*row, kind] for row, kind in zip(balance, kinds, strict=True) if kind]
    return f"{table(facts + (more or []), text_columns=2)}\n\n{table(balance)}"


def _facts_of_people(facts: tuple[Fact, ...]) -> Facts:
    return [(f"each person's {fact.name}", ", ".join(fact.values)) for fact in facts]


def _length(dataset: Dataset) -> str:
    rows = dataset.rows
    if not (dataset.info.recordings and rows["fps"].all()):
        return ""
    return f", {duration(float((rows['frames'] / rows['fps'].astype(float)).sum()))} in all"


def _event_lengths(dataset: Dataset) -> Iterator[str | None]:
    """For each class, the median. None for the background, which has no events."""
    events, rates = dataset.event_rows, dataset.rows["fps"]
    lengths = (events["end"] - events["start"]) / (rates[events["row"]] if rates.all() else 1)
    for label, name in enumerate(dataset.info.classes):
        own = lengths[events["label"] == label]
        if not len(own):
            yield None if name == dataset.info.background else "–"
        elif own.any():
            yield f"{np.median(own):.2f} s" if rates.all() else f"{np.median(own):g} frames"
        else:
            yield "an instant"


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
    sections = {"origin": origin, **spec.network_sections()}
    if isinstance(spec, ContinuousSpec):
        facts += _of_continuous(spec)
    else:
        sections = {"clip": asdict(spec.clip), **sections}
    for section, values in sections.items():
        facts += [(f"{section}.{key}", value) for key, value in values.items()]
    if report.values is not None:
        facts.append(("stored values", f"{report.values:,}"))
    return table(facts, text_columns=2)


def _of_continuous(spec: ContinuousSpec) -> Facts:
    def duration(frames: int) -> str:
        return (
            f"{frames / spec.rate:.2f} s ({frames} frame{'s' * (frames != 1)})"
            if spec.clip.fps
            else f"{frames} frames"
        )

    instants = [name for name, rule in zip(spec.classes, spec.rules, strict=True) if rule.instant]
    facts: Facts = [
        ("instants", ", ".join(instants) or "none"),
        ("frame rate", f"{spec.clip.fps:g}" if spec.clip.fps else "unknown, so the input's own"),
        ("a step", duration(spec.network.stride)),
        ("look-ahead", duration(spec.look_ahead_frames)),
        ("context", duration(spec.context_frames)),
        ("people", f"up to {spec.clip.people} at once"),
    ]
    if court := spec.court:
        sides = zip(court.centre, court.reach, strict=True)
        facts.append(
            ("court", ", ".join(f"{mid - far:.4g} to {mid + far:.4g}" for mid, far in sides))
        )
    return facts


def _detectors(detectors: Detectors | None) -> Facts:
    if detectors is None:
        return []
    objects = [
        (f"{o.name} detector", f"{o.weights.path}, class {o.class_name}") for o in detectors.objects
    ]
    return [("pose detector", f"{detectors.pose.path}, at {detectors.image_size} pixels"), *objects]


def _detections(report: DatasetReport) -> Facts:
    dataset, found, shared = report.dataset, report.statistics, report.shared_sources
    is_sample = found.clips < len(dataset.as_clips())
    facts: Facts = [("sampled clips", f"{found.clips:,}")] if is_sample else []
    in_clip = " in a clip" * dataset.info.recordings
    facts += [
        ("people a frame", _range(found.people)),
        ("dropped", f"{percent(found.dropped)} of them, with {report.slots} slots{in_clip}"),
        (f"frames a track{in_clip}", _range(found.track_frames)),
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
