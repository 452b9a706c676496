"""Arrays of frames whose people sit in slots."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mpgcn_fast.clips.clip import Floats, Ids


class SlotFrames(NamedTuple):
    """What a continuous model reads. A batch has one more axis in front."""

    poses: Floats  # [frames, slots, joints, channels]; an empty slot is all zeros
    objects: Floats  # [frames, objects, channels]
    facts: Ids  # [frames, slots, facts]

    def part(self, index: int | slice) -> "SlotFrames":
        return SlotFrames(self.poses[index], self.objects[index], self.facts[index])

    def then(self, later: "SlotFrames") -> "SlotFrames":
        return SlotFrames(
            joined([self.poses, later.poses]),
            np.concatenate([self.objects, later.objects]),
            joined([self.facts, later.facts], -1),
        )


class Stretch(NamedTuple):
    """Whole steps of frames."""

    frames: SlotFrames
    ids: Ids  # [frames, slots]
    times: NDArray[np.float64]  # [frames]

    def part(self, frames: slice) -> "Stretch":
        return Stretch(self.frames.part(frames), self.ids[frames], self.times[frames])

    def then(self, later: "Stretch") -> "Stretch":
        ids, times = joined([self.ids, later.ids], -1), np.concatenate([self.times, later.times])
        return Stretch(self.frames.then(later.frames), ids, times)


def joined(parts: Sequence[NDArray[Any]], blank: int = 0) -> NDArray[Any]:
    """[frames, slots, ...] one after another, with as many slots as the widest has."""
    first, slots = parts[0], max(part.shape[1] for part in parts)
    whole = np.full((sum(map(len, parts)), slots, *first.shape[2:]), blank, first.dtype)
    start = 0
    for part in parts:
        whole[start : start + len(part), : part.shape[1]] = part
        start += len(part)
    return whole
