"""Batches from the store. An epoch's batches depend only on the seed, the epoch and the process."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mpgcn_fast.clips.clip import Floats
from mpgcn_fast.clips.fitting import native_fitting
from mpgcn_fast.data.batches import fit_batch
from mpgcn_fast.data.splits import Indices
from mpgcn_fast.data.store import Dataset
from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.training.augment import crop_spans, move_points, reversed_slots, shuffled_slots
from mpgcn_fast.training.config import Augmentation, Config
from mpgcn_fast.training.faults import with_faults

# Of the training clips, since a program may feed an export its camera's pixels as they are.
UNCENTRED_SHARE = 0.25


class Batch(NamedTuple):
    poses: Floats
    objects: Floats
    person_labels: NDArray[np.int64]
    labels: NDArray[np.int64]


class Batches:
    def __init__(
        self, dataset: Dataset, clips: Indices, config: Config, rank: int = 0, processes: int = 1
    ) -> None:
        self.dataset, self.clips, self.config = dataset, clips, config
        self.rank, self.processes = rank, processes
        self.size = max(1, min(config.train.batch_size, len(clips) // processes))
        self.steps = len(clips) // (self.size * processes)
        info = dataset.info
        if config.augment.mirror and info.mirrored_classes is None:
            raise MpgcnError(
                f"augment.mirror is on, but {dataset.path} does not say how its labels mirror; "
                "set mirrored_classes when writing it"
            )
        pairs = info.mirrored_classes or ()
        swap = dict(pairs) | {b: a for a, b in pairs}
        self._mirrored_labels = _swapped(info.classes, swap)
        self._mirrored_actions = _swapped(info.person_classes, swap)

    def shuffled(self, epoch: int) -> Iterator[Batch]:
        """Augmented batches of one size; the few clips left over differ in each epoch."""
        seed = self.config.train.seed
        order = np.random.default_rng([seed, epoch]).permutation(self.clips)
        order = order[: self.steps * self.processes * self.size]
        random = np.random.default_rng([seed, epoch, self.rank + 1])
        for clips in order.reshape(self.steps, self.processes, self.size)[:, self.rank]:
            yield self._augmented(clips, random)

    def in_order(self) -> Iterator[Batch]:
        """Plain batches that, over all the processes, hold every clip once."""
        own = self.clips[self.rank :: self.processes]
        for start in range(0, len(own), self.size):
            clips = own[start : start + self.size]
            yield Batch(*fit_batch(self.dataset, clips, self.config.clip), self._labels(clips))

    def _labels(self, clips: Indices) -> NDArray[np.int64]:
        return self.dataset.rows["label"][clips].astype(np.int64)

    def _augmented(self, clips: Indices, random: np.random.Generator) -> Batch:
        settings, form, layout = self.config.augment, self.config.clip, self.dataset.info.layout
        labels, spans = self._labels(clips), crop_spans(len(clips), settings, random)
        if settings == Augmentation():
            return Batch(*fit_batch(self.dataset, clips, form, spans), labels)
        alter = partial(with_faults, layout=layout, chance=settings.faults, random=random)
        poses, objects, actions = fit_batch(
            self.dataset, clips, replace(form, centre=None), spans, alter
        )
        mirrored = (random.random(len(clips)) < 0.5) & settings.mirror
        labels[mirrored] = self._mirrored_labels[labels[mirrored]]
        actions[mirrored] = self._mirrored_actions[actions[mirrored]]
        rows = self.dataset.rows[clips]
        widths = rows["width"] * (form.frame_height / rows["height"] if form.frame_height else 1.0)
        move_points(poses, objects, mirrored, widths, layout, settings, random)
        if form.centre:
            moved = random.random(len(clips)) >= UNCENTRED_SHARE
            centred = poses[moved], objects[moved]
            native_fitting(layout, form).centre_clips(*centred)
            poses[moved], objects[moved] = centred
        order = reversed_slots(poses, mirrored & (form.slots == "left-to-right"))
        if settings.shuffle_slots:
            order = shuffled_slots(order, settings, random)
        poses = np.array([clip[:, slots] for clip, slots in zip(poses, order, strict=True)])
        return Batch(poses, objects, np.take_along_axis(actions, order, axis=1), labels)


def _swapped(names: tuple[str, ...], swap: dict[str, str]) -> NDArray[np.int64]:
    """Each label's number in a mirror. The last entry keeps -1, for none, as it is."""
    number = {name: place for place, name in enumerate(names)}
    return np.array([*(number.get(swap.get(name, name), number[name]) for name in names), -1])
