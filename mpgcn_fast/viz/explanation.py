"""An explanation as a strip of frames, or as an animation."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.animation import PillowWriter
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from mpgcn_fast.clips.clip import visible
from mpgcn_fast.clips.fitting import Fitted
from mpgcn_fast.files import staged
from mpgcn_fast.nn.explanation import Explanation
from mpgcn_fast.skeleton import Layout
from mpgcn_fast.viz.fonts import choose_fonts
from mpgcn_fast.viz.skeletons import draw_frame, height_ratio, limits_of, save, spread_frames

ANIMATION_SUFFIX = ".gif"
PANELS, WIDTH_INCHES = 4, 11.0
MOST_ANIMATED_FRAMES, ANIMATION_FPS = 72, 8
CURSOR = "#e4572e"
HEAT = LinearSegmentedColormap.from_list("heat", ["#9db2c9", "#f2b134", "#e4572e", "#a4031f"])


def draw_explanation(
    clip: Fitted, layout: Layout, why: Explanation, title: str, path: Path
) -> None:
    animated, length = path.suffix.lower() == ANIMATION_SUFFIX, len(clip.poses)
    frames = [0] if animated else spread_frames(length, PANELS)
    limits = limits_of(clip.poses, layout)
    width = WIDTH_INCHES if len(frames) > 2 else 8.0
    heights = [
        min(0.88 * width / len(frames) * height_ratio(limits), 4),
        0.7 + 0.13 * len(why.shares),
    ]
    figure = Figure(figsize=(width, sum(heights) + 1.3), layout="constrained")
    figure.suptitle(title, parse_math=False)
    rows = figure.subfigures(
        2, 1, squeeze=False, height_ratios=[heights[0] + 0.3, heights[1] + 0.7]
    )
    top, bottom = rows[:, 0]
    panels = top.subplots(1, len(frames), squeeze=False)[0]
    scale = ScalarMappable(Normalize(0, 1), HEAT)
    top.colorbar(scale, ax=panels, label="class activation", ticks=[0, 1], pad=0.01, aspect=14)
    timeline = _draw_people(bottom, why)

    def show(axes: Axes, frame: int) -> None:
        poses = clip.poses[frame]
        draw_frame(
            axes, layout, poses, clip.objects[: frame + 1], limits, HEAT(why.activation[frame])
        )
        for slot, (joints, seen) in enumerate(
            zip(poses, visible(poses, layout.axes), strict=True), 1
        ):
            if seen.any():
                feet = joints[seen, 0].mean(), joints[seen, 1].max()
                axes.annotate(
                    str(slot),
                    feet,
                    (0, -2),
                    textcoords="offset points",
                    ha="center",
                    va="top",
                    size=8,
                    color="0.3",
                )
        axes.set_xlabel(f"frame {frame + 1}" if length > 1 else "")

    if not animated:
        for axes, frame in zip(panels, frames, strict=True):
            show(axes, frame)
        return save(figure, path)
    cursor = timeline.axvline(1, color=CURSOR)

    def show_only(frame: int) -> None:
        panels[0].clear()
        show(panels[0], frame)
        cursor.set_xdata([frame + 1] * 2)

    animate(figure, show_only, length, path)


def animate(figure: Figure, show: Callable[[int], None], length: int, path: Path) -> None:
    writer = PillowWriter(ANIMATION_FPS)
    with staged(path) as draft, writer.saving(figure, draft, dpi=90):
        for frame in spread_frames(length, MOST_ANIMATED_FRAMES):
            show(frame)
            choose_fonts(figure)
            writer.grab_frame()
            figure.set_layout_engine("none")  # the first frame's layout holds, so nothing jumps


def _draw_people(figure: Any, why: Explanation) -> Axes:
    """Who mattered when, and each person's share of the evidence."""
    when, share = figure.subplots(1, 2, width_ratios=[4, 1], sharey=True)
    values = why.activation.mean(axis=2) if why.attention is None else why.attention
    frames, people = values.shape
    extent = (0.5, frames + 0.5, people + 0.5, 0.5)
    floor = values[values > 0].min(initial=values.max()) if people > 2 else 0
    when.imshow(values.T, "Blues", aspect="auto", extent=extent, vmin=floor * 0.9)
    when.set(xlabel="frame", ylabel="person", yticks=np.arange(1, people + 1, -(-people // 16)))
    when.set_title("activation" if why.attention is None else "attention (darker is more)", size=10)
    when.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    share.barh(np.arange(1, people + 1), why.shares, color="#e4572e")
    share.set_title("share of the activation", size=10)
    share.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    share.spines[["top", "right"]].set_visible(False)
    return when
