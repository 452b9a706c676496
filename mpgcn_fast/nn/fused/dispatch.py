"""When the fused ops apply."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import cast

import torch
from torch import Tensor, nn

from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.model.spec import MAX_WIDTH, WIDTH_STEP
from mpgcn_fast.nn.fused.usable import is_usable

_enabled = True


@contextmanager
def fused_ops(enabled: bool) -> Iterator[None]:
    """Turn the fused ops off or on for the whole process: for a second derivative, say."""
    global _enabled
    before, _enabled = _enabled, enabled
    try:
        yield
    finally:
        _enabled = before


def fused_type(x: Tensor, norms: Sequence[nn.Module]) -> torch.dtype | None:
    """The type that the fused ops would compute in, or None where they do not apply.

    `norms` are all of a stage's, starting with its last.
    """
    if not (_enabled and x.device.type in ("cpu", "cuda") and x.numel() > 0):
        return None
    # A norm that is frozen or replaced, by SyncBatchNorm for one, has to run as itself.
    if not all(
        isinstance(m, nn.BatchNorm1d) and m.training and m.momentum is not None for m in norms
    ):
        return None
    device, norm = x.device, cast(nn.BatchNorm1d, norms[0])
    width = norm.num_features
    if norm.weight.dtype != torch.float32 or width % WIDTH_STEP or width > MAX_WIDTH:
        return None
    if device != norm.weight.device:
        raise MpgcnError(f"the input is on {device}, but the module is on {norm.weight.device}")
    dtype = (
        torch.get_autocast_dtype(device.type) if torch.is_autocast_enabled(device.type) else x.dtype
    )
    if torch.compiler.is_compiling():
        from mpgcn_fast.nn.fused.compiling import is_usable_when_compiled

        return dtype if is_usable_when_compiled(device, dtype) else None
    return dtype if is_usable(device, dtype) else None
