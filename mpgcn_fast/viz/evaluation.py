"""Pictures of an evaluation."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.figure import Figure
from numpy.typing import NDArray

from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.viz.skeletons import save, spread_frames

MOST_NAMED_CLASSES = 30
MOST_POINTS = 5000
_LITERAL_TEXT: Any = {"text.parse_math": False}


def draw_confusion(confusion: NDArray[np.int64], classes: Sequence[str], path: Path) -> None:
    """`confusion` counts clips, [true, predicted]."""
    clips = confusion.sum()
    title = f"{confusion.trace() / clips:.1%} of {clips:,} clips"
    _draw_matrix(confusion, classes, title, path, shows_counts=False)


def draw_event_confusion(events: Mapping[tuple[str | None, str | None], int], path: Path) -> None:
    """`events` are counted by their labelled and their found class, with None for no event."""
    classes = [*sorted({name for pair in events for name in pair if name}), None]
    confusion = np.array([[events.get((true, found), 0) for found in classes] for true in classes])
    title = f"{confusion.trace():,} of {confusion[:-1].sum():,} events found"
    _draw_matrix(confusion, [name or "(none)" for name in classes], title, path, shows_counts=True)


@rc_context(_LITERAL_TEXT)
def _draw_matrix(
    confusion: NDArray[np.int64], classes: Sequence[str], title: str, path: Path, shows_counts: bool
) -> None:
    count = len(classes)
    shares = 100 * confusion / np.maximum(confusion.sum(axis=1, keepdims=True), 1)
    side = 2.2 + 0.42 * min(count, MOST_NAMED_CLASSES)
    figure = Figure(figsize=(side + 0.9, side), layout="constrained")
    axes = figure.subplots()
    image = axes.imshow(shares, "Blues", vmin=0, vmax=100)
    figure.colorbar(image, label="% of the true class", shrink=0.8)
    axes.set(xlabel="predicted", ylabel="true", title=title)
    if count <= MOST_NAMED_CLASSES:
        axes.set_xticks(range(count), classes, rotation=40, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(count), classes)
        shown = confusion if shows_counts else shares
        for row, column in np.argwhere(shown >= 0.5).tolist():
            text = f"{shown[row, column]:.0f}"
            colour = "white" if shares[row, column] > 55 else "black"
            axes.text(column, row, text, ha="center", va="center", color=colour, size=9)
    save(figure, path)


@rc_context(_LITERAL_TEXT)
def draw_embeddings(
    embeddings: NDArray[Any], labels: NDArray[Any], classes: Sequence[str], path: Path
) -> None:
    from sklearn.manifold import TSNE

    if len(labels) < 4:
        raise MpgcnError("a t-SNE needs at least four clips")
    shown = spread_frames(len(labels), MOST_POINTS)
    tsne = TSNE(perplexity=min(30, (len(shown) - 1) / 3), init="pca", random_state=0)
    points, labels = tsne.fit_transform(embeddings[shown]), labels[shown]
    present = np.unique(labels)
    palette = colormaps["tab10" if len(present) <= 10 else "tab20"]
    figure = Figure(figsize=(6.6, 5), layout="constrained")
    axes, size = figure.subplots(), np.clip(9000 / len(shown), 5, 30)
    for place, label in enumerate(present):
        x, y = points[labels == label].T
        axes.scatter(x, y, size, color=palette(place % palette.N), linewidths=0, alpha=0.85)
    axes.set(xticks=[], yticks=[], title="t-SNE of the clips' embeddings")
    if len(present) <= palette.N:
        names = [classes[label] for label in present]
        legend = figure.legend(axes.collections, names, loc="outside right center", frameon=False)
        for handle in legend.legend_handles:
            handle.set_sizes([40])  # type: ignore[union-attr]
    save(figure, path)
