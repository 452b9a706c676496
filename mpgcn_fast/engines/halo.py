"""A continuous model on a runtime that takes a chunk and remembers nothing.

A score depends on no frame before its context, so a camera's past is just those frames, and they
are computed again with each chunk. Empty frames in front of a recording change nothing.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mpgcn_fast.clips.clip import Floats, require_finite
from mpgcn_fast.clips.slots import SlotFrames
from mpgcn_fast.engines.engine import Steps, StepScores
from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.model.continuous import ContinuousSpec

CHUNK_STEPS = 192  # the most new ones in one call
MOST_CAMERAS = 16  # in one call
Compute = Callable[[dict[str, Any]], list[Floats]]  # gives the logits, then any of people


def most_frames(spec: ContinuousSpec) -> int:
    return spec.context_frames + CHUNK_STEPS * spec.network.stride


@dataclass(eq=False)
class Halo:
    spec: ContinuousSpec
    frames: SlotFrames


class HaloRunner:
    def __init__(
        self, spec: ContinuousSpec, compute: Compute, max_batch: int, max_frames: int
    ) -> None:
        self._spec, self._compute, self._stride = spec, compute, spec.network.stride
        self._cameras = min(max_batch, MOST_CAMERAS)
        self._new_frames = max_frames - spec.context_frames

    def make_past(self) -> Halo:
        return Halo(self._spec, self._empty(1, 0, 1).part(0))

    def advance(self, cameras: Sequence[Steps]) -> list[StepScores]:
        self._require_sound(cameras)
        starts = range(0, len(cameras), self._cameras)
        return [s for at in starts for s in self._advance(cameras[at : at + self._cameras])]

    def _advance(self, cameras: Sequence[Steps]) -> list[StepScores]:
        results = [self._room(camera.poses) for camera in cameras]
        for start in range(0, max(len(camera.poses) for camera in cameras), self._new_frames):
            new = slice(start, start + self._new_frames)
            steps = slice(new.start // self._stride, new.stop // self._stride)
            due = [(c, r) for c, r in zip(cameras, results, strict=True) if len(c.poses) > start]
            chunks = [
                c.past.frames.then(SlotFrames(c.poses, c.objects, c.facts).part(new))
                for c, _ in due
            ]
            logits, *of_people = self._scores(chunks)
            for row, (camera, result) in enumerate(due):
                count, slots = len(result.logits[steps]), camera.poses.shape[1]
                result.logits[steps] = logits[row, -count:]
                if result.person_logits is not None:
                    result.person_logits[steps] = of_people[0][row, -count:, :slots]
                camera.past.frames = chunks[row].part(slice(-self._spec.context_frames, None))
        return results

    def _scores(self, chunks: list[SlotFrames]) -> list[Floats]:
        """The chunks end together."""
        frames, slots = (max(chunk.poses.shape[axis] for chunk in chunks) for axis in (0, 1))
        batch = self._empty(len(chunks), frames, slots)
        for row, chunk in enumerate(chunks):
            for whole, own in zip(batch, chunk, strict=True):
                whole[row, -len(own) :, : own.shape[1]] = own
        return self._compute({name: getattr(batch, name) for name in self._spec.input_shapes})

    def _empty(self, cameras: int, frames: int, slots: int) -> SlotFrames:
        layout = self._spec.layout
        joints, channels = len(layout.skeleton.joints), layout.channels
        return SlotFrames(
            np.zeros((cameras, frames, slots, joints, channels), np.float32),
            np.zeros((cameras, frames, len(layout.objects), channels), np.float32),
            np.full((cameras, frames, slots, len(self._spec.facts)), -1, np.int32),
        )

    def _room(self, poses: Floats) -> StepScores:
        steps, actions = len(poses) // self._stride, len(self._spec.person_classes)
        return StepScores(
            np.empty((steps, len(self._spec.classes)), np.float32),
            np.empty((steps, poses.shape[1], actions), np.float32) if actions else None,
        )

    def _require_sound(self, cameras: Sequence[Steps]) -> None:
        """As the native engines do, before any past has moved."""
        limit = self._spec.clip.people
        for camera in cameras:
            frames, slots = camera.poses.shape[:2]
            if getattr(camera.past, "spec", None) is not self._spec:
                raise MpgcnError("a stream is of another model")
            if frames % self._stride:
                raise MpgcnError(f"the frames must be a multiple of {self._stride}, got {frames}")
            if slots > limit:
                raise MpgcnError(f"this model takes up to {limit} people, got {slots}")
            require_finite("poses", camera.poses)
            require_finite("objects", camera.objects)
        if len({camera.past for camera in cameras}) < len(cameras):
            raise MpgcnError("a stream is in the batch twice")
