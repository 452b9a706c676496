"""From raw keypoints to the four input streams. csrc/core/streams.h is the engines' version."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mpgcn_fast.runtime.spec import BONE_EPSILON, LEAST_SPREAD, ModelSpec


class InputStreams(nn.Module):
    """Gives one [batch × graphs, frames, nodes, 2 × channels] tensor for each stream."""

    parents: Tensor

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.spec = spec
        self.axes, self.centre = spec.layout.axes, spec.layout.centre
        self.register_buffer("parents", torch.tensor(spec.layout.parents), persistent=False)

    def forward(self, poses: Tensor, objects: Tensor | None) -> list[Tensor]:
        network = self.spec.network
        points = poses
        if objects is not None:
            copies = objects[:, :, None].expand(-1, -1, poses.shape[2], -1, -1)
            points = torch.cat([poses, copies], dim=3)
        seen = (points[..., : self.axes] != 0).any(-1, keepdim=True).to(points.dtype)
        if network.scaling == "spread":
            spread = _spread(poses[..., : self.axes], seen[..., : poses.shape[3], :])
            points = torch.cat(
                [points[..., : self.axes] / spread, points[..., self.axes :]], dim=-1
            )
        if not network.mask_missing:
            seen = torch.ones_like(seen)

        centre = slice(self.centre, self.centre + 1)
        bone_seen = seen * seen.index_select(3, self.parents)
        bones = (points - points.index_select(3, self.parents)) * bone_seen
        streams = []
        for stream in network.streams:
            if stream == "joint":
                offsets = (points - points[..., centre, :]) * seen * seen[..., centre, :]
                halves = [points * seen, offsets]
            elif stream == "bone":
                length = torch.linalg.vector_norm(bones, dim=-1, keepdim=True)
                halves = [bones, (bones / (length + BONE_EPSILON)).clamp(-1, 1).acos()]
            else:
                halves = (
                    _motion(points, seen) if stream == "joint-motion" else _motion(bones, bone_seen)
                )
            joined = torch.cat(halves, dim=-1)
            separate = network.separate_graphs
            streams.append(
                joined.transpose(1, 2).flatten(0, 1) if separate else joined.flatten(2, 3)
            )
        return streams


def _spread(positions: Tensor, seen: Tensor) -> Tensor:
    """Each clip's root mean square distance of the visible joints from their centroid."""
    clip = (1, 2, 3)
    count = seen.sum(clip, keepdim=True).clamp(min=1)
    centroid = positions.sum(clip, keepdim=True) / count
    variance = ((positions - centroid) * seen).square().sum((*clip, 4), keepdim=True) / count
    variance = torch.maximum(variance, LEAST_SPREAD**2 * centroid.square().sum(4, keepdim=True))
    return torch.where(variance > 0, variance, 1).sqrt()


def _motion(values: Tensor, seen: Tensor) -> list[Tensor]:
    """Changes over one and two frames, both zero in the last two."""
    moving = max(values.shape[1] - 2, 0)
    now = slice(0, moving)
    changes = [
        (values[:, later] - values[:, now]) * seen[:, later] * seen[:, now]
        for later in (slice(1, moving + 1), slice(2, moving + 2))
    ]
    return [F.pad(change, (0, 0) * 3 + (0, values.shape[1] - moving)) for change in changes]
