"""Person attention: a gate for each frame times a gate for each group of nodes."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mpgcn_fast.nn.fusable import OCTET, Fusable
from mpgcn_fast.nn.fused.attention import attention
from mpgcn_fast.nn.layers import Norm, norm_weights, pointwise, require_activation


class PersonAttention(Fusable):
    """ReLU(BN(x · frame gate · group gate) + x). `group_of` numbers each node's group from 0."""

    group_of: Tensor
    group_sizes: Tensor
    group_starts: Tensor
    members: Tensor

    def __init__(self, group_of: Sequence[int], width: int, reduction: int = 1) -> None:
        super().__init__()
        hidden = width // reduction
        self.squeeze = pointwise(width, hidden)
        self.squeeze_norm = Norm(hidden)
        self.frame_gate = pointwise(hidden, width)
        self.group_gate = pointwise(hidden, width)
        self.norm = Norm(width)
        groups = torch.tensor(group_of)
        sizes = groups.bincount()
        for name, table in (
            ("group_of", groups),
            ("group_sizes", sizes[:, None]),
            ("group_starts", F.pad(sizes.cumsum(0), (1, 0)).int()),
            ("members", groups.argsort(stable=True).int()),
        ):
            self.register_buffer(name, table, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        require_activation(x, len(self.group_of), self.norm.num_features)
        if (dtype := self.fused_type(x)) is not None:
            return self.run_fused(x, dtype)
        return F.relu(self.norm(x * self.node_gates(x)) + x)

    def node_gates(self, x: Tensor) -> Tensor:
        """The product of both gates, for each value of x."""
        exact = torch.promote_types(x.dtype, torch.float32)  # 16 bits cannot hold these sums
        node_means = x.mean(1, dtype=exact)
        sums = node_means.new_zeros(len(x), len(self.group_sizes), x.shape[3])
        group_means = sums.index_add(1, self.group_of, node_means) / self.group_sizes
        frame_gates, group_gates = self.gates(x.mean(2, dtype=exact), group_means)
        return frame_gates[:, :, None] * group_gates.index_select(1, self.group_of)[:, None]

    def gates(self, frame_means: Tensor, group_means: Tensor) -> tuple[Tensor, Tensor]:
        """Gates [batch, frames, width] and [batch, groups, width]."""
        pooled = torch.cat([frame_means, group_means], dim=1).to(self.squeeze.weight.dtype)
        hidden = F.relu(self.squeeze_norm(self.squeeze(pooled)))
        of_frames, of_groups = hidden.split([frame_means.shape[1], group_means.shape[1]], dim=1)
        return self.frame_gate(of_frames).sigmoid(), self.group_gate(of_groups).sigmoid()

    def fused_type(self, x: Tensor) -> torch.dtype | None:
        return None if self.squeeze.out_features % OCTET else super().fused_type(x)

    def norms(self) -> list[nn.Module]:
        return [self.norm, self.squeeze_norm]

    def fused_weights(self) -> list[list[Tensor]]:
        return [
            [self.squeeze.weight],
            [self.frame_gate.weight],
            [self.group_gate.weight],
            [self.frame_gate.bias],
            [self.group_gate.bias],
            *norm_weights(self.squeeze_norm, self.squeeze.bias),
            *norm_weights(self.norm),
        ]

    def fused_op(self, x: Tensor, weights: list[Tensor], *tables: Tensor) -> list[Tensor]:
        return attention(x, weights, [self.group_starts, self.members], [self.squeeze.out_features])
