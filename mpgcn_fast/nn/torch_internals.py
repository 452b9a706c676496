"""Every use of a private part of torch."""

import ctypes
from functools import cache
from pathlib import Path

import torch
from torch import Tensor, nn

from mpgcn_fast.errors import MpgcnError

USUAL_ROWS = 1024

# Each changes a whole list of tensors in place, in one operation.
add_to_each, lerp_each = torch._foreach_add_, torch._foreach_lerp_
multiply_each, subtract_from_each = torch._foreach_mul_, torch._foreach_sub_


def runs_plainly(module: nn.Module) -> bool:
    """Whether calling it does nothing but its class's `forward`, so that a call may be left out."""
    hooks = (
        module._forward_pre_hooks,
        module._forward_hooks,
        module._backward_pre_hooks,
        module._backward_hooks,
    )
    return not any(hooks) and "forward" not in module.__dict__


def pack_weight(weight: Tensor) -> Tensor:
    """A linear layer's weight in oneDNN's own order. The public ops reorder it in every call."""
    return torch.ops.mkldnn._reorder_linear_weight(weight, USUAL_ROWS)


def packed_linear(x: Tensor, packed: Tensor, bias: Tensor | None, relu: bool) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x, packed, bias, "relu" if relu else "none", [], "")


def require_packed_linear(dtype: torch.dtype) -> None:
    """Tries the two ops above on numbers whose answer is exact in any type."""
    x, weight = torch.tensor([[1, 2]], dtype=dtype), torch.tensor([[3, 4], [-5, 1]], dtype=dtype)
    try:
        found = packed_linear(x, pack_weight(weight), torch.ones(2, dtype=dtype), relu=True)
        problem = None if found.tolist() == [[12, 0]] else "they give a wrong answer"
    except (AttributeError, RuntimeError, TypeError) as error:
        problem = str(error).partition("\n")[0]
    if problem is not None:
        raise MpgcnError(
            f"torch {torch.__version__} has changed the oneDNN ops that run a GIRN on a CPU "
            f"({problem}); install an earlier torch, or export the model as .onnx and load that"
        )


@cache
def openmp_entry() -> int:
    """The parallel loop of whichever OpenMP library torch itself is linked to."""
    try:
        library = ctypes.CDLL(str(Path(torch.__file__).parent / "lib" / "libtorch_cpu.so"))
        return ctypes.cast(library.GOMP_parallel, ctypes.c_void_p).value or 0
    except (OSError, AttributeError) as error:
        raise MpgcnError(
            f"the fused ops need a torch built with OpenMP ({error}); set train.fused=false"
        ) from None
