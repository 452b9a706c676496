"""Order statistics by comparison, which every ONNX runtime can do. There are at most 64 people."""

import torch
from torch import Tensor


def ranks(values: Tensor, present: Tensor) -> Tensor:
    """Each value's place among those present along the last axis. Ties go by index."""
    index = torch.arange(values.shape[-1], device=values.device)
    own, other = values[..., None], values[..., None, :]
    ahead = (other < own) | ((other == own) & (index < index[:, None]))
    return (ahead.to(values.dtype) * present[..., None, :]).sum(-1)


def median(values: Tensor, present: Tensor) -> Tensor:
    """Over the last axis, and 0 where none is present."""
    middle = (present.sum(-1, keepdim=True) - 1) / 2
    weights = (1 - (ranks(values, present) - middle).abs()).clamp(min=0) * present
    return (values * weights).sum(-1)
