"""A clip as a strip of frames."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from mpgcn_fast.data.clip import Clip, visible
from mpgcn_fast.files import staged
from mpgcn_fast.skeleton import Layout

PANELS = 4
PANEL_INCHES = 3.2


def draw_strip(clip: Clip, layout: Layout, title: str, path: Path) -> None:
    seen = clip.poses[visible(clip.poses, layout.axes)][:, :2]
    margin = 0.15 * np.ptp(seen, axis=0).max() + 1e-6
    (left, top), (right, bottom) = seen.min(axis=0) - margin, seen.max(axis=0) + margin
    frames = np.unique(((np.arange(PANELS) + 0.5) / PANELS * len(clip.poses)).astype(int))
    height = PANEL_INCHES * min((bottom - top) / (right - left), 2) + 0.8
    figure = Figure(figsize=(PANEL_INCHES * len(frames), height), layout="constrained")
    figure.suptitle(title, parse_math=False)
    for axes, frame in zip(figure.subplots(1, len(frames), squeeze=False)[0], frames, strict=True):
        _draw_frame(axes, clip, layout, frame)
        axes.set(xlim=(left, right), ylim=(bottom, top), xticks=[], yticks=[], aspect="equal")
        axes.set_xlabel(f"frame {frame + 1}")
    with staged(path) as draft:
        figure.savefig(draft, dpi=110)


def _draw_frame(axes: Axes, clip: Clip, layout: Layout, frame: int) -> None:
    bones = np.array(layout.bones[: len(layout.skeleton.bones)], int).reshape(-1, 2)
    for slot, joints in enumerate(clip.poses[frame]):
        seen = visible(joints, layout.axes)
        lines = joints[bones[seen[bones].all(axis=1)], :2]
        axes.add_collection(LineCollection(list(lines), colors=f"C{slot}", linewidths=1.8))
        axes.scatter(joints[seen, 0], joints[seen, 1], s=5, color=f"C{slot}")
    if clip.objects is not None:
        trail = clip.objects[: frame + 1]
        for points, size, alpha in ((trail, 8, 0.35), (trail[-1], 60, 1.0)):
            points = points[visible(points, layout.axes)]
            axes.scatter(points[:, 0], points[:, 1], size, "gold", edgecolors="black", alpha=alpha)
