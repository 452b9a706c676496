"""A continuous model's explanation: the scene at a moment, the class's score, and who mattered."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from mpgcn_fast.clips.clip import Floats, visible
from mpgcn_fast.clips.slots import Stretch
from mpgcn_fast.model.continuous import ContinuousSpec
from mpgcn_fast.viz.explanation import ANIMATION_SUFFIX, CURSOR, HEAT, animate
from mpgcn_fast.viz.skeletons import draw_frame, height_ratio, limits_of, save

PEOPLE_SHOWN, TRAIL_STEPS = 6, 10
MARKERS = "osD^vP"  # for the values of the first fact


class Influence(NamedTuple):
    """The steps around a moment, each with the frame that it speaks of."""

    shown: Stretch
    step: int  # the moment's, among those
    scores: Floats  # [steps], of the class
    people: list[int]  # their ids, those who mattered most first
    losses: Floats  # [steps, people]: of the class's logit, without that person; 0 or more
    object_losses: Floats  # [steps, objects]

    @property
    def shares(self) -> Floats:
        losses = self.losses[self.step]
        return losses / max(losses.sum(), 1e-12)


class Wording(NamedTuple):
    title: str
    unit: str  # of time
    name_of: Callable[[int], str]  # a track


def draw_moment(
    spec: ContinuousSpec, why: Influence, threshold: float, words: Wording, path: Path
) -> None:
    animated, poses = path.suffix.lower() == ANIMATION_SUFFIX, why.shown.frames.poses
    drawn = why.shown.frames.part(slice(None) if animated else why.step)
    points = [each.reshape(-1, spec.layout.channels) for each in (drawn.poses, drawn.objects)]
    limits = limits_of(np.concatenate(points), spec.layout)
    height = float(np.clip(8 * height_ratio(limits), 2.5, 5))
    figure = Figure(figsize=(9, height + 3.9), layout="constrained")
    figure.suptitle(words.title, parse_math=False)
    top, bottom = figure.subfigures(2, 1, squeeze=False, height_ratios=[height, 3.5])[:, 0]
    scene, (curve, rows) = top.subplots(), bottom.subplots(2, 1, sharex=True, height_ratios=[2, 3])
    most = float(why.losses.max() if animated else why.losses[why.step].max())
    scale = ScalarMappable(Normalize(0, max(most, 1e-6)), HEAT)
    top.colorbar(scale, ax=scene, label="logit lost without the person", shrink=0.8, panchor=False)
    _draw_over_time(curve, rows, spec, why, threshold, words)
    cursors = [axes.axvline(why.shown.times[why.step], color=CURSOR) for axes in (curve, rows)]

    def show(step: int) -> None:
        scene.clear()
        losses = dict(zip(why.people, why.losses[step], strict=True))
        colours = scale.to_rgba(np.array([losses.get(who, 0) for who in why.shown.ids[step]]))
        trail = why.shown.frames.objects[max(step - TRAIL_STEPS, 0) : step + 1]
        each_joint = np.repeat(colours[:, None], poses.shape[2], axis=1)
        draw_frame(scene, spec.layout, poses[step], trail, limits, each_joint)
        _mark_people(scene, spec, why, step, colours, words)
        for cursor in cursors:
            cursor.set_xdata([why.shown.times[step]] * 2)

    if animated:
        return animate(figure, show, len(poses), path)
    show(why.step)
    save(figure, path, dpi=130)


def _mark_people(
    axes: Axes, spec: ContinuousSpec, why: Influence, step: int, colours: np.ndarray, words: Wording
) -> None:
    """Points become dots, shaped by their first fact, and those who mattered most are named."""
    poses, _, facts = why.shown.frames.part(step)
    for slot, who in enumerate(why.shown.ids[step].tolist()):
        joints = poses[slot, visible(poses[slot], spec.layout.axes)]
        if not len(joints):
            continue
        x, y = joints[:, 0].mean(), joints[:, 1].max()
        if poses.shape[1] == 1:
            marker = MARKERS[facts[slot, 0] % len(MARKERS) if spec.facts else 0]
            axes.scatter(x, y, 90, [colours[slot]], marker=marker, edgecolors="0.3", zorder=3)
        if who in why.people[:PEOPLE_SHOWN]:
            below = {"textcoords": "offset points", "ha": "center", "va": "top", "size": 8}
            axes.annotate(words.name_of(who), (x, y), (0, -7), parse_math=False, zorder=5, **below)  # type: ignore[arg-type]
    if spec.facts and poses.shape[1] == 1:
        fact = spec.facts[0]
        keys = [axes.scatter([], [], 50, "white", marker=m, edgecolors="0.3") for m in MARKERS]
        if len(fact.values) <= len(MARKERS):
            legend = axes.legend(keys[: len(fact.values)], fact.values, fontsize=8)
            for text in legend.get_texts():
                text.set_parse_math(False)


def _draw_over_time(
    curve: Axes, rows: Axes, spec: ContinuousSpec, why: Influence, threshold: float, words: Wording
) -> None:
    times = why.shown.times
    curve.plot(times, why.scores, color="#1f6fd0")
    curve.axhline(threshold, color="0.5", linestyle=":", label="threshold")
    curve.set(ylim=(0, 1.05), ylabel="score")
    curve.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    curve.legend(fontsize=8, frameon=False, loc="upper right")
    names = [*map(words.name_of, why.people[:PEOPLE_SHOWN])]
    names += [item.name for item in spec.layout.objects]
    losses = np.hstack([why.losses[:, :PEOPLE_SHOWN], why.object_losses])
    # The ball may outweigh everybody, and would leave the people's rows blank.
    most = max(float(why.losses.max()), 1e-6)
    rows.pcolormesh(times, np.arange(len(names)), losses.T, cmap="Blues", vmin=0, vmax=most)
    rows.set_yticks(range(len(names)), names, size=8, parse_math=False)
    rows.set(xlabel=words.unit, ylim=(len(names) - 0.5, -0.5))
    rows.set_title("logit lost without each (darker is more)", size=10)
