"""A picture of a recording's events: those that were found, under those that were labelled."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from mpgcn_fast.data.spans import BACKGROUND, Timed, class_name
from mpgcn_fast.viz.skeletons import save

LABELLED, FOUND = "#8a8f98", "#1f6fd0"
_LANE = 0.34  # of the height that a class has


def draw_timeline(
    found: Sequence[Timed],
    truth: Sequence[Timed],
    classes: Sequence[str],
    path: Path,
    title: str = "",
) -> None:
    """Times are in seconds. Each class has a row, with bars for spans and marks for instants."""
    rows = [name for name in classes if name != BACKGROUND]
    figure = Figure(figsize=(11, 1.3 + 0.5 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for row, name in enumerate(rows):
        for events, top, colour in ((truth, row - _LANE, LABELLED), (found, row, FOUND)):
            own = [event for event in events if class_name(event.label) == class_name(name)]
            _draw_lane(axes, own, top, colour)
        axes.axhline(row + 0.5, color="0.88", linewidth=0.8)
    axes.set_yticks(range(len(rows)), rows, parse_math=False)
    axes.set(xlabel="seconds", ylim=(len(rows) - 0.5, -0.5))
    axes.set_xlim(left=max(0, axes.get_xlim()[0]))
    axes.set_title(title, loc="left", parse_math=False)
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right", "left"]].set_visible(False)
    keys = [Patch(color=LABELLED, label="labelled"), Patch(color=FOUND, label="found")]
    axes.legend(handles=keys, ncols=2, frameon=False, loc="lower right", bbox_to_anchor=(1, 1))
    save(figure, path)


def _draw_lane(axes: Axes, events: Sequence[Timed], top: float, colour: str) -> None:
    spans = [(event.start, event.end - event.start) for event in events if event.start < event.end]
    instants = [event.start for event in events if event.start == event.end]
    # An edge keeps a short span visible in a long recording.
    axes.broken_barh(spans, (top + 0.02, _LANE - 0.04), color=colour, linewidth=0.5)
    axes.scatter(instants, [top + _LANE / 2] * len(instants), 45, colour, marker="d", linewidths=0)
