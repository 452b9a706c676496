"""Batches of chunks of recordings, with a target for each step and class.

An epoch's batches depend only on the seed, the epoch and the process.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mpgcn_fast.clips.clip import Floats, Ids, visible
from mpgcn_fast.clips.feed import UNKNOWN, FedPiece, feed_clip
from mpgcn_fast.clips.fitting import ClipFormat
from mpgcn_fast.data.splits import Indices
from mpgcn_fast.data.store import Dataset, LabelledEvent
from mpgcn_fast.model.continuous import ContinuousSpec
from mpgcn_fast.native import native
from mpgcn_fast.training.augment import move_points
from mpgcn_fast.training.config import Config

NEAR_EVENTS = 0.65  # the share of the chunks that are drawn around an event
RARITY = 0.5  # a class is drawn in proportion to this power of its number of events
INSTANT_SECONDS = 0.3  # the deviation of the bell that stands for an instant
WARM_UP_SECONDS = 0.5  # at the start of a chunk, whose past the model has not seen
LEAST_EPOCH_CHUNKS = 48
LONGEST_GAP_SECONDS = 2.5


class ChunkBatch(NamedTuple):
    poses: Floats  # [B, frames, slots, joints, channels]
    objects: Floats
    facts: Ids
    views: NDArray[np.int64]  # [B]: which axes are mirrored, a bit for each
    targets: Floats  # [B, steps, classes]
    weights: Floats  # [B, steps]
    person_targets: Floats  # [B, steps, slots, person classes]
    person_weights: Floats  # the same


class _Drawn(NamedTuple):
    fed: FedPiece
    events: list[LabelledEvent]  # in the chunk's frames
    first_scored: float


def count_views(spec: ContinuousSpec) -> int:
    """A picture has one mirror, and a court one along each of its sides."""
    return 4 if spec.court and spec.layout.axes == 2 else 2


def epoch_chunks(dataset: Dataset, recordings: Indices, form: ClipFormat) -> int:
    """As many as would cover the recordings once."""
    rows = dataset.rows[recordings]
    pace = form.fps / rows["fps"] if form.fps and rows["fps"].all() else 1
    return max(int((rows["frames"] * pace).sum() / form.frames), LEAST_EPOCH_CHUNKS)


class Chunks:
    def __init__(
        self,
        dataset: Dataset,
        recordings: Indices,
        spec: ContinuousSpec,
        config: Config,
        rank: int = 0,
        processes: int = 1,
        fixed_slots: bool = False,
    ) -> None:
        """With `fixed_slots` every batch has one shape, as a CUDA graph needs: that of the
        most crowded of some sample chunks.
        """
        self.dataset, self.clips, self.spec, self.config = dataset, recordings, spec, config
        self.rank, self.size = rank, config.train.batch_size
        self._frames = spec.chunk_steps * spec.network.stride
        self._lengths = dataset.rows["frames"][recordings].astype(float)
        chunks = epoch_chunks(dataset, recordings, spec.clip)
        self.steps = max(1, chunks // (self.size * processes))
        self._events = {index: dataset.events(index) for index in recordings.tolist()}
        self._of_class: dict[str, list[tuple[int, LabelledEvent]]] = {}
        for index, events in self._events.items():
            for event in events:
                self._of_class.setdefault(event.label, []).append((index, event))
        pairs = dataset.info.mirrored_classes or ()
        self._mirrored = dict(pairs) | {b: a for a, b in pairs}
        self._format = native().FeedFormat(**spec.feed_fields)
        self._slots: int | None = None
        if fixed_slots:
            sample = self._draw(256, np.random.default_rng(0))
            self._slots = max(each.fed.chunk.ids.shape[1] for each in sample)
            self._format = native().FeedFormat(**spec.feed_fields | {"people": self._slots})

    def shuffled(self, epoch: int) -> Iterator[ChunkBatch]:
        random = np.random.default_rng([self.config.train.seed, epoch, self.rank + 1])
        for _ in range(self.steps):
            yield self.batch(self.size, random)

    def batch(self, size: int, random: np.random.Generator) -> ChunkBatch:
        spec, drawn = self.spec, self._draw(size, random)
        steps, frames = spec.chunk_steps, self._frames
        slots = self._slots or max(each.fed.chunk.ids.shape[1] for each in drawn)
        like, of_people = drawn[0].fed.chunk, (size, steps, slots, len(spec.person_classes))
        batch = ChunkBatch(
            np.zeros((size, frames, slots, *like.poses.shape[2:]), np.float32),
            np.zeros((size, frames, *like.objects.shape[1:]), np.float32),
            np.full((size, frames, slots, len(spec.facts)), UNKNOWN, np.int32),
            random.integers(count_views(spec) if self.config.augment.mirror else 1, size=size),
            np.zeros((size, steps, len(spec.classes)), np.float32),
            np.zeros((size, steps), np.float32),
            np.zeros(of_people, np.float32),
            np.zeros(of_people, np.float32),
        )
        for place, each in enumerate(drawn):
            chunk = each.fed.chunk
            length, used = min(len(chunk.ids), frames), chunk.ids.shape[1]
            batch.poses[place, :length, :used] = chunk.poses[:length]
            batch.objects[place, :length] = chunk.objects[:length]
            batch.facts[place, :length, :used] = chunk.facts[:length]
            self._set_targets(batch, place, each)
            self._make_gaps(batch, place, random)
        self._augment(batch, random)
        return batch

    def _draw(self, count: int, random: np.random.Generator) -> list[_Drawn]:
        classes = list(self._of_class.values())
        odds = np.array([len(events) for events in classes]) ** RARITY
        drawn = []
        for _ in range(count):
            if classes and random.random() < NEAR_EVENTS:
                events = classes[random.choice(len(classes), p=odds / odds.sum())]
                index, event = events[random.integers(len(events))]
                frame = random.uniform(event.start, event.end)
            else:
                place = random.choice(len(self.clips), p=self._lengths / self._lengths.sum())
                index, frame = int(self.clips[place]), random.uniform(0, self._lengths[place])
            drawn.append(self._around(index, frame, random))
        return drawn

    def _around(self, index: int, frame: float, random: np.random.Generator) -> _Drawn:
        spec, row = self.spec, self.dataset.rows[index]
        has_rates = bool(row["fps"] and spec.clip.fps)
        tempo = 1 + random.uniform(-1, 1) * self.config.augment.tempo * has_rates
        pace = tempo * (float(row["fps"]) / spec.rate if has_rates else 1)
        scored = max(self._frames - spec.look_ahead_frames, 1) * pace  # in the recording's frames
        latest = max(int(row["frames"]) - scored, 0)
        start = int(np.clip(frame - random.uniform(0.15, 1) * scored, 0, latest))
        frames = range(start, min(start + int(self._frames * pace) + 2, int(row["frames"])))
        events = [
            LabelledEvent((e.start - start) / pace, (e.end - start) / pace, e.label, e.track)
            for e in self._events[index]
            if e.end > start - spec.rate * pace and e.start < frames.stop
        ]
        clip = self.dataset.clip(index, frames)
        (fed,) = feed_clip(self._format, spec.facts, clip, len(frames), tempo)
        return _Drawn(fed, events, WARM_UP_SECONDS * spec.rate if start else 0)

    def _set_targets(self, batch: ChunkBatch, place: int, drawn: _Drawn) -> None:
        spec, stride = self.spec, self.spec.network.stride
        ids = drawn.fed.chunk.ids[stride - 1 : self._frames : stride]
        steps, slots = ids.shape
        frames = self._scored_frames(steps)
        weights = (frames >= drawn.first_scored) & (frames < drawn.fed.covered)
        batch.weights[place, :steps] = weights
        targets, of_people = (
            batch.targets[place, :steps],
            batch.person_targets[place, :steps, :slots],
        )
        person_weights = batch.person_weights[place, :steps, :slots]
        person_weights[:] = (weights[:, None] & (ids >= 0))[..., None]
        for event in drawn.events:
            label = event.label
            label = self._mirrored.get(label, label) if batch.views[place] & 1 else label
            target, column = self._target(event, frames), spec.classes.index(label)
            targets[:, column] = np.maximum(targets[:, column], target)
            if label in spec.person_classes:
                column = spec.person_classes.index(label)
                if event.track is None:  # anybody may have done it
                    person_weights[target > 0.05, :, column] = 0
                own = target[:, None] * (ids == event.track)
                of_people[..., column] = np.maximum(of_people[..., column], own)

    def _target(self, event: LabelledEvent, frames: NDArray[np.int64]) -> NDArray[np.float64]:
        stride = self.spec.network.stride
        if event.start == event.end:
            deviation = max(INSTANT_SECONDS * self.spec.rate, stride)
            return np.exp(-0.5 * np.square((frames - event.start) / deviation))
        first = frames - stride // 2  # of the frames that the step speaks for
        covered = np.minimum(first + stride, event.end) - np.maximum(first, event.start)
        return np.clip(covered / min(stride, event.end - event.start), 0, 1)

    def _make_gaps(self, batch: ChunkBatch, place: int, random: np.random.Generator) -> None:
        """Frames and people go missing in any real recording, and that is no event."""
        spec, stride = self.spec, self.spec.network.stride
        poses, objects = batch.poses[place], batch.objects[place]

        def gap() -> slice:
            if random.random() >= self.config.augment.gaps:
                return slice(0, 0)
            start = int(random.integers(self._frames))
            return slice(
                start, start + 1 + int(random.random() ** 2 * LONGEST_GAP_SECONDS * spec.rate)
            )

        lost = gap()
        poses[lost], objects[lost] = 0, 0
        frames = self._scored_frames(spec.chunk_steps)
        unseen = (frames >= lost.start) & (frames < lost.stop)
        batch.weights[place, unseen] = 0
        for points in (poses, objects) if objects.size else (poses,):
            points[gap(), random.integers(points.shape[1])] = 0
        present = poses[stride - 1 :: stride].any(axis=(2, 3))
        batch.person_weights[place] *= (present & ~unseen[:, None])[..., None]

    def _scored_frames(self, steps: int) -> NDArray[np.int64]:
        stride = self.spec.network.stride
        return np.arange(steps) * stride + stride - 1 - self.spec.look_ahead_frames

    def _augment(self, batch: ChunkBatch, random: np.random.Generator) -> None:
        layout, court, settings = self.spec.layout, self.spec.court, self.config.augment
        if court is None:
            widths = np.zeros(len(batch.views))
            move_points(
                batch.poses, batch.objects, batch.views > 0, widths, layout, settings, random
            )
            return
        flips = (batch.views[:, None] >> np.arange(layout.axes)) & 1
        turned = flips.sum(axis=1) == 1  # two mirrors keep left and right
        batch.poses[turned] = batch.poses[turned][:, :, :, layout.mirrored_joints]
        for points in (batch.poses, batch.objects):
            rows = points.reshape(len(flips), -1, layout.channels)
            seen = visible(rows, layout.axes)
            for axis, centre in enumerate(court.centre):
                mirrored = flips[:, axis] > 0
                rows[mirrored, :, axis] = (2 * centre - rows[mirrored, :, axis]) * seen[mirrored]
        unmoved = np.zeros(len(flips))
        move_points(batch.poses, batch.objects, unmoved > 0, unmoved, layout, settings, random)
