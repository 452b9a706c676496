"""Which steps of which tracks have somebody in them, and leaving out the rest."""

from typing import NamedTuple

import torch
from torch import Tensor


class Presence(NamedTuple):
    """With `places`, activations are packed: [1, those present, …] and not [tracks, steps, …]."""

    present: Tensor  # [tracks, steps], 1 or 0
    places: Tensor | None = None  # of each packed step, in `present` flattened
    packed_steps: Tensor | None = None  # of each place that has one

    @staticmethod
    def packing(present: Tensor) -> "Presence":
        """It reads the values, so it waits for a GPU."""
        flat = present.flatten()
        return Presence(present, flat.nonzero()[:, 0].int(), flat.cumsum(0, dtype=torch.int32) - 1)

    def packed(self, x: Tensor) -> Tensor:
        return x if self.places is None else x.flatten(0, 1).index_select(0, self.places)[None]

    def spread_out(self, x: Tensor) -> Tensor:
        """[tracks, steps, nodes, channels], with zeros where nobody is."""
        if self.places is None:
            return x * self.present[:, :, None, None].to(x.dtype)
        every = x.new_zeros(self.present.numel(), *x.shape[2:])
        return every.index_copy(0, self.places.long(), x[0]).unflatten(0, self.present.shape)
