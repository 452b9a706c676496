"""What a dataset of recordings says of the continuous model that is to learn it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from mpgcn_fast.clips.clip import Floats, ids_of, visible
from mpgcn_fast.clips.fitting import MAX_FRAMES, MAX_PEOPLE, ClipFormat
from mpgcn_fast.data.default_format import can_be_mended
from mpgcn_fast.data.splits import Indices
from mpgcn_fast.data.store import BACKGROUND, Dataset
from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.evaluation.event_scores import Truth, distinct
from mpgcn_fast.model.continuous import (
    USUAL_FPS,
    ContinuousNetwork,
    ContinuousSpec,
    Court,
    EventRule,
    require_event_classes,
)
from mpgcn_fast.model.task import MAX_CLIP_NODES, Origin
from mpgcn_fast.skeleton import Layout
from mpgcn_fast.training.chunks import epoch_chunks
from mpgcn_fast.training.config import Augmentation, Config, Recipe
from mpgcn_fast.training.thresholds import INSTANT_THRESHOLD, SPAN_THRESHOLD

MOST_FPS = 31  # a faster recording is read at a half or a third of its rate
STEPS_A_SECOND = 10
CHUNK_STEPS, BATCH_SIZE = 100, 6
EPOCHS, STEPS = 15, (400, 6_000)  # a run takes so many epochs, within about these steps
SAMPLED_RECORDINGS, SAMPLED_FRAMES = 200, 2_000  # that a court is measured on
LONGEST_GAP = {True: 3.0, False: 1.0}  # seconds, for instants and for spans
NEAR_INSTANTS = 0.6  # seconds; the scores of two instants this near rise at the same time

WIDTHS = {
    "small": ContinuousNetwork(main_widths=(32,) * 3, scene_widths=(32,) * 4),
    "medium": ContinuousNetwork(),
    "full": ContinuousNetwork(
        branch_widths=(64, 64, 32),
        main_widths=(128, 128, 128, 256, 256, 256),
        main_dilations=(1, 1, 1, 2, 2, 2),
        scene_widths=(128,) * 4,
    ),
}


def continuous_defaults(dataset: Dataset, clips: Indices) -> Config:
    """docs/continuous.md says how these were chosen."""
    rows, layout = dataset.rows[clips], dataset.info.layout
    own_rates = np.where(rows["fps"] > 0, rows["fps"], USUAL_FPS)
    rate = float(np.median(own_rates))
    rate /= math.ceil(rate / MOST_FPS)
    is_on_court = len(layout.skeleton.joints) == 1
    network = ContinuousNetwork(
        stride=max(round(rate / STEPS_A_SECOND), 1), scaling="court" if is_on_court else "picture"
    )
    lengths = rows["frames"] * rate / own_rates / network.stride  # in steps
    steps = min(CHUNK_STEPS, math.ceil(lengths.max() + network.look_ahead * rate / network.stride))
    frames = min(steps * network.stride, MAX_FRAMES)
    people = min(MAX_PEOPLE, MAX_CLIP_NODES // (frames * len(layout.points)))
    fps = rate if rows["fps"].all() else None
    form = ClipFormat(frames, people, fps=fps, mend=can_be_mended(dataset, clips))
    an_epoch = epoch_chunks(dataset, clips, form) // BATCH_SIZE
    epochs = math.ceil(np.clip(EPOCHS * an_epoch, *STEPS) / an_epoch)
    names_people = any(e.track is not None for index in clips for e in dataset.events(index))
    recipe = Recipe(
        epochs,
        batch_size=BATCH_SIZE,
        optimizer="muon",
        learning_rate=4e-3,
        warmup=0.05,
        weight_decay=0.2,
        person_loss=float(names_people),
        validation=True,
    )
    augment = Augmentation(mirror=True, scale=0.04, shift=0.05, tempo=0.15, gaps=0.25)
    if not is_on_court:
        augment = replace(augment, scale=0.2, shift=0, rotate=10, drop_joints=0.03)
    return Config(form, network, recipe, augment)


def continuous_spec(
    dataset: Dataset,
    clips: Indices,
    layout: Layout,
    config: Config,
    origin: Origin,
    start: ContinuousSpec | None,
) -> ContinuousSpec:
    """`start` is the model to fine-tune, whose court and facts stay."""
    info, network = dataset.info, config.network
    assert isinstance(network, ContinuousNetwork)
    classes = tuple(name for name in info.classes if name != info.background)
    require_event_classes(classes)
    if not any(dataset.events(index) for index in clips):
        raise MpgcnError(f"{dataset.path} has no event in its training recordings; label some")
    acted = {e.label for index in clips for e in dataset.events(index) if e.track is not None}
    if config.train.person_loss and not acted:
        raise MpgcnError(
            f"train.person_loss needs labels with a track, and {dataset.path} has none"
        )
    court = start.court if start else None
    if court is None and network.scaling == "court":
        court = _measure_court(dataset.seen_as(layout), clips)
    return ContinuousSpec(
        layout,
        classes,
        config.clip,
        network,
        _rules(classes, [_in_seconds(dataset, index) for index in clips.tolist()]),
        start.facts if start else info.facts,
        court,
        origin=origin,
        person_classes=tuple(n for n in classes if n in acted and config.train.person_loss),
        background=BACKGROUND,
        detectors=info.detectors,
    )


def _in_seconds(dataset: Dataset, index: int) -> list[Truth]:
    rate = float(dataset.rows["fps"][index]) or USUAL_FPS
    return [Truth(e.start / rate, e.end / rate, e.label) for e in distinct(dataset.events(index))]


def _rules(classes: tuple[str, ...], recordings: Sequence[list[Truth]]) -> tuple[EventRule, ...]:
    overlapping = {frozenset(pair) for events in recordings for pair in _overlaps(events)}
    rules = []
    for name in classes:
        own = [[event for event in events if event.label == name] for events in recordings]
        instant = any(event.start == event.end for events in own for event in events)
        pauses = [b.start - a.end for events in own for a, b in pairwise(events) if b.start > a.end]
        gap = min(
            LONGEST_GAP[instant], float(np.quantile(pauses, 0.05)) / 2 if pauses else math.inf
        )
        apart = [other for other in classes if other != name and {name, other} not in overlapping]
        threshold = INSTANT_THRESHOLD if instant else SPAN_THRESHOLD
        rules.append(EventRule(instant, threshold, gap, tuple(apart)))
    return tuple(rules)


def _overlaps(events: list[Truth]) -> Iterator[tuple[str, str]]:
    """`events` are sorted."""
    going: list[Truth] = []
    for event in events:
        going = [earlier for earlier in going if earlier.end + NEAR_INSTANTS >= event.start]
        for earlier in going:
            are_instants = earlier.start == earlier.end and event.start == event.end
            if are_instants or event.start < earlier.end or event.start == earlier.start:
                yield earlier.label, event.label
        going.append(event)


def _measure_court(dataset: Dataset, clips: Indices) -> Court:
    axes, places, speeds = dataset.info.layout.axes, list[Floats](), list[NDArray[np.float64]]()
    for index in clips[:: math.ceil(len(clips) / SAMPLED_RECORDINGS)].tolist():
        clip = dataset.clip(index)
        frames = np.arange(0, len(clip.poses), math.ceil(len(clip.poses) / SAMPLED_FRAMES))
        now = clip.poses[frames, ..., :axes]
        places.append(now[visible(now, axes)])
        # Over half a second, so that a tracker's jitter does not count as running.
        rate, ids = clip.fps or USUAL_FPS, ids_of(clip.tracks, clip.poses)
        later = np.minimum(frames + math.ceil(rate / 2), len(clip.poses) - 1)
        frame, row, next_row = np.nonzero(ids[frames][:, :, None] == ids[later][:, None])
        before, after = now[frame, row], clip.poses[later[frame], next_row, :, :axes]
        seconds = (later - frames)[frame, None] / rate
        is_seen = visible(before, axes) & visible(after, axes) & (seconds > 0)
        speeds.append((np.linalg.norm(after - before, axis=2) / np.maximum(seconds, 1e-9))[is_seen])
    every = np.concatenate(places)
    if not len(every):
        raise MpgcnError(f"{dataset.path} has nobody in its training recordings")
    # The extremes are strays, and the middle is wherever play happened to be.
    centre = np.quantile(every, [0.01, 0.05, 0.15, 0.85, 0.95, 0.99], axis=0).mean(axis=0)
    low, high = np.quantile(every, [0.001, 0.999], axis=0)
    widest = float((high - low).max()) or 1.0
    reach = np.maximum(high - low, widest / 100) / 2
    moved = np.concatenate(speeds)
    speed = float(np.minimum(moved, np.quantile(moved, 0.99)).mean()) if len(moved) else 0
    return Court(tuple(centre.tolist()), tuple(reach.tolist()), max(speed, widest / 1000))
