"""Learning curves."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from mpgcn_fast.viz.skeletons import save


def draw_curves(history: Sequence[Mapping[str, float | None]], path: Path) -> None:
    """`history` has the columns of metrics.csv for each epoch."""
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    loss, accuracy = figure.subplots(1, 2)
    epochs = [row["epoch"] for row in history]
    has_accuracy = history[0]["train_mca"] is not None
    score = ("mca", "Accuracy") if has_accuracy else ("f1", "Mean F1")
    for axes, (measure, title) in ((loss, ("loss", "Loss")), (accuracy, score)):
        for split, label in (("train", "training (augmented)"), ("val", "validation")):
            values = [row.get(f"{split}_{measure}") for row in history]
            if set(values) != {None}:
                axes.plot(epochs, np.array(values, float), marker=".", label=label)
        axes.set(title=title, xlabel="epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.grid(alpha=0.3)
    accuracy.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    (accuracy if has_accuracy else loss).legend()
    save(figure, path, dpi=120, replace=True)
