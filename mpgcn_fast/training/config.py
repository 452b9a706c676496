"""A run's settings: the defaults, then a YAML file, then overrides from the command line."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, Literal

import yaml

from mpgcn_fast.clips.fitting import ClipFormat
from mpgcn_fast.errors import MpgcnError, concerning, require_range, unknown
from mpgcn_fast.model.continuous import ContinuousNetwork
from mpgcn_fast.model.girn_spec import RelationNetwork
from mpgcn_fast.model.spec import Network
from mpgcn_fast.schema import parse, read_yaml

_ONLY_FOR_RECORDINGS = ("augment.tempo", "augment.gaps")
_ONLY_FOR_CLIPS = (
    *("clip.length_rule", "clip.slots", "clip.frame_height", "clip.reassignment", "clip.window"),
    *("clip.confidence_scale", "augment.crop", "augment.shuffle_slots", "train.label_smoothing"),
    *("train.class_weights", "train.person_class_weights", "clip.centre", "augment.faults"),
    "train.calibrate",
)


@dataclass(frozen=True)
class Recipe:
    """The defaults are the paper's recipe."""

    epochs: int = 65
    batch_size: int = 16  # in each process
    optimizer: Literal["sgd", "adam", "adamw", "muon"] = "sgd"
    schedule: Literal["cosine", "constant"] = "cosine"
    learning_rate: float = 0.1
    warmup: float = 5 / 65  # the share of the run in which the rate rises
    weight_decay: float = 2e-4
    label_smoothing: float = 0.0
    class_weights: bool = False  # weigh each class inversely to its frequency
    person_loss: float = 0.0  # the weight of the individual actions; 0 leaves out the person head
    person_class_weights: bool = False
    solo: float = 0.0  # GIRN: the share of the epochs in which each relation type trains alone
    validation: bool = False  # hold the validation clips out, rather than train on them too
    calibrate: bool = False  # fit the scores to the validation clips, and doubt unfamiliar input
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    fused: bool = True  # false: torch's standard ops
    seed: int = 0
    checkpoint_seconds: float = 10.0  # an epoch ends in a checkpoint once the last is this old

    def __post_init__(self) -> None:
        require_range("train.epochs", self.epochs, 1, 100_000)
        require_range("train.batch_size", self.batch_size, 1, 65_536)
        require_range("train.seed", self.seed, 0, 2**32 - 1)
        for name in ("learning_rate", "weight_decay", "person_loss", "checkpoint_seconds"):
            require_range(f"train.{name}", getattr(self, name), 0, 10**12)
        for name in ("warmup", "label_smoothing"):
            require_range(f"train.{name}", getattr(self, name), 0, 1)
        require_range("train.solo", self.solo, 0, 0.9)

    @property
    def solo_epochs(self) -> int:
        return int(self.solo * self.epochs)


@dataclass(frozen=True)
class Augmentation:
    mirror: bool = False
    scale: float = 0.0  # each axis is stretched by up to this share
    shift: float = 0.0  # the scene moves by up to this share of its spread
    rotate: float = 0.0  # degrees: about the vertical in 3D, and within the picture in 2D
    jitter: float = 0.0  # each person moves, and is stretched, by about this share of their size
    crop: float = 0.0  # up to this share of a clip's length is cut off
    tempo: float = 0.0  # a recording plays faster or slower by up to this share
    gaps: float = (
        0.0  # the chance that a chunk loses some frames, a person or an object for a while
    )
    shuffle_slots: float = 0.0  # the chance that a clip's people change slots
    drop_joints: float = 0.0  # the chance that a joint goes missing in a frame
    faults: float = 0.0  # the chance that a clip has each of the detector's faults in faults.py

    def __post_init__(self) -> None:
        for name in ("scale", "jitter", "crop", "tempo", "gaps", "drop_joints"):
            require_range(f"augment.{name}", getattr(self, name), 0, 0.9)
        require_range("augment.rotate", self.rotate, 0, 180)
        require_range("augment.shift", self.shift, 0, 10)
        for name in ("shuffle_slots", "faults"):
            require_range(f"augment.{name}", getattr(self, name), 0, 1)


@dataclass(frozen=True)
class Input:
    """Which of a dataset's points and channels the model reads."""

    objects: tuple[str, ...] | None = None  # none given: all
    confidence: bool = True


@dataclass(frozen=True)
class Config:
    clip: ClipFormat
    network: Network | RelationNetwork | ContinuousNetwork
    train: Recipe
    augment: Augmentation
    input: Input = Input()

    def __post_init__(self) -> None:
        if self.augment.crop and self.clip.length_rule != "resample":
            raise MpgcnError("augment.crop needs clip.length_rule=resample; change one of them")
        if self.train.solo and not self.network.has_solo_stage:
            raise MpgcnError("train.solo is for --model girn")
        is_continuous = self.network.kind == "continuous"
        for name in _ONLY_FOR_CLIPS if is_continuous else _ONLY_FOR_RECORDINGS:
            section, key = name.split(".")
            settings = getattr(self, section)
            if getattr(settings, key) != getattr(type(settings), key):
                other = "mpgcn" if is_continuous else "continuous"
                raise MpgcnError(f"{name} is for --model {other}; leave it out, or add that")

    def to_yaml(self) -> str:
        return yaml.safe_dump(asdict(self), sort_keys=False, default_flow_style=None)


def configure(base: Config, file: Path | None = None, overrides: Sequence[str] = ()) -> Config:
    """Each override is `section.key=value`, the value in YAML."""
    settings = asdict(base)
    for where, name, value in _stated(file, overrides):
        with concerning(where):
            _assign(settings, name, value)
    with concerning(file or "settings"):
        return parse(Config, settings)


def states_main_blocks(file: Path | None, overrides: Sequence[str]) -> bool:
    return any(name.startswith("network.main_") for _, name, _ in _stated(file, overrides))


def setting_for_clips(file: Path | None, overrides: Sequence[str]) -> str | None:
    """The first of these settings that only the MP-GCN of clips has."""
    of_network = vars(Network()).keys() - vars(ContinuousNetwork()).keys()
    stated = {name: value for _, name, value in _stated(file, overrides)}
    if "network.kind" in stated:
        return "network.kind" if stated["network.kind"] == "mpgcn" else None
    names = (*_ONLY_FOR_CLIPS, *(f"network.{key}" for key in of_network))
    return next((name for name in stated if name in names), None)


def _stated(file: Path | None, overrides: Sequence[str]) -> Iterator[tuple[object, str, object]]:
    """Where each setting is from, its name and its value."""

    def spelt(name: object) -> str:
        return str(name).strip().lower().replace("-", "_")

    content = (read_yaml(file) or {}) if file else {}
    if not isinstance(content, dict):
        sections = ", ".join(field.name for field in fields(Config))
        raise MpgcnError(f"{file}: it must hold the sections {sections}")
    for section, values in content.items():
        if isinstance(values, dict):
            yield from ((file, spelt(f"{section}.{key}"), value) for key, value in values.items())
        elif values is not None:
            yield file, spelt(section), values
    for override in overrides:
        name, equals, text = override.partition("=")
        with concerning(f"--set {override}", yaml.YAMLError):
            if not equals:
                raise MpgcnError("write it as section.key=value, such as train.epochs=30")
            value = yaml.safe_load(text)
        yield f"--set {override}", spelt(name), value


def _assign(settings: dict[str, dict[str, Any]], name: str, value: object) -> None:
    section, _, key = name.partition(".")
    kind = settings["network"]["kind"]
    if (section, key) == ("network", "kind") and value != kind:
        raise MpgcnError(f"these settings are for {value}, not {kind}; add --model {value}")
    if key not in settings.get(section, {}):
        raise unknown("setting", name, [f"{s}.{k}" for s, keys in settings.items() for k in keys])
    settings[section][key] = value
