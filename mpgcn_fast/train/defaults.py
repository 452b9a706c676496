"""The settings for a dataset where the user gives none."""

from dataclasses import replace

import numpy as np

from mpgcn_fast.data.fitting import MAX_PEOPLE, ClipFormat
from mpgcn_fast.data.splits import Indices
from mpgcn_fast.data.store import Dataset
from mpgcn_fast.runtime.spec import STREAMS, ModelSpec, Network
from mpgcn_fast.train.config import Augmentation, Config, Recipe

MOST_FRAMES = 72
STEPS, EPOCHS = 4_000, (30, 100)  # a run takes about this many steps, within these epochs
LARGE_DATASET = 5_000  # training clips from which the paper's full widths are used
SMALL_NETWORK = Network(
    branch_widths=(32, 32),
    main_widths=(64, 64, 128, 128),
    main_strides=(2, 1, 2, 1),
    links="full",
)


def our_defaults(dataset: Dataset, clips: Indices) -> Config:
    """Shapes come from the training `clips`. docs/training.md says how the rest was chosen."""
    rows = dataset.rows[clips]
    frames = min(int(np.median(rows["frames"])), MOST_FRAMES)
    people = int(np.clip(np.ceil(np.quantile(rows["people"], 0.99)), 1, MAX_PEOPLE))
    epochs = int(np.clip(STEPS * Recipe().batch_size // len(clips), *EPOCHS))
    rates = rows["fps"][rows["fps"] > 0]
    network = SMALL_NETWORK if len(clips) < LARGE_DATASET else Network(links="full")
    # With fewer than three frames, the motion streams are all zeros.
    streams = tuple(name for name in STREAMS if frames >= 3 or "motion" not in name)
    return Config(
        ClipFormat(frames, people, fps=float(np.median(rates)) if len(rates) else None),
        replace(network, streams=streams),
        Recipe(epochs, label_smoothing=0.1, validation=True),
        Augmentation(
            mirror=dataset.info.mirrored_classes is not None, scale=0.1, shift=0.1, crop=0.3
        ),
    )


def paper_defaults(preset: ModelSpec) -> Config:
    return Config(preset.clip, preset.network, Recipe(), Augmentation())


def fine_tuning_defaults(start: ModelSpec, ours: Config) -> Config:
    crop = ours.augment.crop if start.clip.length_rule == "resample" else 0.0
    recipe = replace(ours.train, learning_rate=ours.train.learning_rate / 10)
    return Config(start.clip, start.network, recipe, replace(ours.augment, crop=crop))
