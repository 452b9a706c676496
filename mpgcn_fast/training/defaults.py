"""The settings for a dataset where the user gives none."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from mpgcn_fast.clips.fitting import ClipFormat
from mpgcn_fast.data.default_format import MOST_FRAMES, can_be_mended, default_format, usual_centre
from mpgcn_fast.data.splits import Indices
from mpgcn_fast.data.store import Dataset
from mpgcn_fast.model.girn_spec import VOLLEYBALL_SLOTS, RelationNetwork
from mpgcn_fast.model.spec import STREAMS, ModelSpec, Network
from mpgcn_fast.training import recordings
from mpgcn_fast.training.checkpoint import TrainedSpec
from mpgcn_fast.training.config import Augmentation, Config, Recipe

STEPS, EPOCHS = 4_000, (30, 100)  # a run takes about this many steps, within these epochs
SMALL_DATASET = 1_000  # training clips under which augmentation and decay are stronger
SMALL_DATASET_FPS, LEAST_FRAMES = 6, 12  # that are read of its clips
# With more points in a clip, a small dataset gets the small network, so that a run takes minutes.
COSTLY_CLIP, BRIEF_STEPS = 500, 600
LARGE_DATASET = 5_000  # training clips from which the paper's full widths are used
FAULTS = 0.3
LEAST_CAMERA_WITNESSES = 5  # with fewer people, their median motion is not the camera's
PERSON_LOSS = 2.0
SMALL_NETWORK = Network(
    branch_widths=(32, 32),
    main_widths=(64, 64, 128, 128),
    main_strides=(2, 1, 2, 1),
    links="full",
)
WIDTHS = {
    "small": Network(branch_widths=(32,), main_widths=(32, 64), main_strides=(2, 2)),
    "medium": SMALL_NETWORK,
    "full": Network(),
}
RELATION_WIDTHS = {
    "small": RelationNetwork(g_widths=(64, 64), f_widths=(64,)),
    "medium": RelationNetwork(g_widths=(128, 128, 128), f_widths=(256, 128)),
    "full": RelationNetwork(),
}
GIRN_PRESET = "girn"
GIRN_FRAMES = 21


def our_defaults(dataset: Dataset, clips: Indices, model: str = "mpgcn") -> Config:
    """Shapes come from the training `clips`. docs/training.md says how the rest was chosen."""
    if model == "continuous":
        return recordings.continuous_defaults(dataset, clips)
    form, is_small = _clip_format(dataset, clips, model), len(clips) < SMALL_DATASET
    points = form.frames * form.people * len(dataset.info.layout.points)
    is_brief = is_small and model == "mpgcn" and points > COSTLY_CLIP
    steps = BRIEF_STEPS if is_brief else STEPS
    recipe = Recipe(
        int(np.clip(steps * Recipe.batch_size // len(clips), *EPOCHS)),
        weight_decay=1e-3 if is_small else Recipe.weight_decay,
        label_smoothing=0.1,
        person_loss=PERSON_LOSS * bool(dataset.info.person_classes),
        validation=True,
        calibrate=True,
    )
    mirror = dataset.info.mirrored_classes is not None
    augment = Augmentation(mirror=mirror, scale=0.1, shift=0.1, crop=0.3, faults=FAULTS)
    if is_small:
        rotate = 15.0 * (dataset.info.layout.axes == 3)  # a camera is seldom tilted
        augment = replace(augment, scale=0.25, shift=0.5, crop=0.4, rotate=rotate, jitter=0.1)
    width = "medium" if len(clips) < LARGE_DATASET else "full"
    if model == "girn":
        relations = replace(
            RELATION_WIDTHS[width],
            connections="nearest",
            remove_camera_motion=form.people >= LEAST_CAMERA_WITNESSES,
            initial_deviation=None,
            dropout=0.1,
        )
        recipe = replace(recipe, optimizer="adamw", learning_rate=2e-3, weight_decay=0.05)
        return Config(form, relations, recipe, augment)
    # With fewer than three frames, the motion streams are all zeros.
    streams = tuple(name for name in STREAMS if form.frames >= 3 or "motion" not in name)
    network = replace(WIDTHS["small" if is_brief else width], streams=streams, links="full")
    return Config(form, network, recipe, augment)


def _clip_format(dataset: Dataset, clips: Indices, model: str) -> ClipFormat:
    form = default_format(dataset, clips, MOST_FRAMES if model == "mpgcn" else GIRN_FRAMES)
    if len(clips) < SMALL_DATASET and form.window:
        apart = form.fps / SMALL_DATASET_FPS if form.fps else 2
        form = replace(form, frames=min(form.frames, max(round(form.window / apart), LEAST_FRAMES)))
    form = replace(form, mend=can_be_mended(dataset, clips))
    return replace(form, centre=usual_centre(dataset, clips, form))


def paper_defaults(preset: ModelSpec, ours: Config) -> Config:
    form = replace(preset.clip, fps=ours.clip.fps, window=ours.clip.window)
    return Config(form, preset.network, Recipe(), Augmentation())


def girn_paper_defaults(ours: Config) -> Config:
    """The paper states no epochs or batch size, so those are ours."""
    recipe = replace(
        ours.train,
        optimizer="adam",
        schedule="constant",
        learning_rate=1e-4,
        warmup=0.0,
        weight_decay=0.0,
        label_smoothing=0.0,
        person_class_weights=True,
        solo=0.5,
        validation=False,
        calibrate=False,
    )
    network = RelationNetwork(
        connections="volleyball" if ours.clip.people == VOLLEYBALL_SLOTS else "all"
    )
    frames = min(ours.clip.window or GIRN_FRAMES, GIRN_FRAMES)
    form = replace(ours.clip, frames=frames, reassignment="paper", mend=False, centre=None)
    return Config(form, network, recipe, Augmentation(mirror=ours.augment.mirror))


def fine_tuning_defaults(start: TrainedSpec, ours: Config) -> Config:
    crop = ours.augment.crop if start.clip.length_rule == "resample" else 0.0
    recipe = replace(ours.train, learning_rate=ours.train.learning_rate / 10)
    form = replace(start.clip, fps=ours.clip.fps, window=ours.clip.window)
    if start.kind == "continuous":  # its taps are so many frames apart, so it keeps its rate
        form = start.clip
    return Config(form, start.network, recipe, replace(ours.augment, crop=crop))


def with_width(config: Config, width: str) -> Config:
    tables: dict[str, Mapping[str, object]] = {
        "mpgcn": WIDTHS,
        "girn": RELATION_WIDTHS,
        "continuous": recordings.WIDTHS,
    }
    sizes = tables[config.network.kind][width]
    changes = {
        key: value
        for key, value in vars(sizes).items()
        if key.endswith(("widths", "strides", "dilations"))
    }
    return replace(config, network=replace(config.network, **changes))


def at_least_medium(config: Config) -> Config:
    """Whoever sets only the main widths, or only their strides, has the medium blocks in mind."""
    network = config.network
    is_small = network.kind == "mpgcn" and network.main_widths == WIDTHS["small"].main_widths
    return with_width(config, "medium") if is_small else config
