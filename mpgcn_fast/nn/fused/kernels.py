"""The native passes and the matrix products, on a tensor's own device.

csrc/train/pass_call.h says what a pass's fields mean.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from mpgcn_fast.native import native
from mpgcn_fast.nn.torch_internals import openmp_entry

LEAST_CACHED_BYTES = 3 << 19
# A GPU's sums are split for one wave of thread blocks on an H100, which is enough for any other.
GPU_MULTIPROCESSORS = 132
GPU_TOTAL_PARTS = 8 * GPU_MULTIPROCESSORS
GPU_VALUES_AT_ONCE = GPU_MULTIPROCESSORS * 768 * 8  # threads on each, and values of a thread
GPU_PRODUCT_TILE = 128
CPU_NODE_PARTS = 8
LEAST_PART_FRAMES, LEAST_PART_ROWS = 4, 128


def cuda_target(tensor: Tensor) -> tuple[int, int] | None:
    """The device's index and current stream, or None on a CPU."""
    if not tensor.is_cuda:
        return None
    return tensor.device.index, torch.cuda.current_stream(tensor.device).cuda_stream


def empty(like: Tensor, *shape: int, dtype: torch.dtype | None = None) -> Tensor:
    dtype = dtype or like.dtype
    if like.is_cpu and type(like) is Tensor:  # and not a fake one that torch.compile is tracing
        size = math.prod(shape) * dtype.itemsize
        if size >= LEAST_CACHED_BYTES:
            return torch.frombuffer(native().CachedBlock(size), dtype=dtype).view(shape)
    return like.new_empty(shape, dtype=dtype)


def sweep(name: str, like: Tensor, grid: Sequence[int] | None = None, /, **fields: Any) -> None:
    """Run a pass, in the type and on the device of `like`, and by default over its shape."""
    core, grid = native(), grid or like.shape
    number, over, count = core.PASSES[name]
    target = cuda_target(like)
    if target and over == "total":
        room = empty(like, GPU_TOTAL_PARTS, count, *grid[3:], dtype=torch.float32)
        fields |= {"parts": GPU_TOTAL_PARTS, "sums": room}
    call = core.PassCall(number, like.dtype == torch.bfloat16, grid, fields)
    if target:
        core.cuda_pass(call, *target)
    else:
        core.cpu_pass(call, _threads())


def sweep_by_node(name: str, like: Tensor, grid: Sequence[int], /, **fields: Any) -> Tensor:
    """Run a pass, and return its sums as parts to be added up: [parts, nodes, branches, width]."""
    wanted = GPU_VALUES_AT_ONCE // math.prod(grid[2:]) if cuda_target(like) else CPU_NODE_PARTS
    parts = max(1, min(wanted, grid[0] * grid[1] // LEAST_PART_FRAMES))
    sums = empty(like, parts, *grid[2:], dtype=torch.float32)
    sweep(name, like, grid, sums=sums, parts=parts, **fields)
    return sums


def product(left: Tensor, right: Tensor, out: Tensor, add: bool = False) -> Tensor:
    """out [..., branches, n] = left [..., branches, k] · right [branches, k, n], or adds that."""
    rows, out_rows = left.flatten(0, -3).transpose(0, 1), out.flatten(0, -3).transpose(0, 1)
    if cuda_target(left) is None:
        right = right.contiguous()
        matrices = (_matrices(rows), _matrices(right), _matrices(out_rows))
        native().cpu_product(*matrices, len(right), add, left.dtype == torch.bfloat16, _threads())
    elif add:
        out_rows.baddbmm_(rows, right)
    else:
        torch.bmm(rows, right, out=out_rows)
    return out


def weight_grad(grad: Tensor, x: Tensor, out: Tensor) -> None:
    """out [branches, n, k] = grad [..., branches, n]ᵀ · x [..., branches, k], in fp32.

    `out` may split its last axis in two, and then leave out the padding at the end of the second.
    """
    grad, x = grad.flatten(0, -3), x.flatten(0, -3)
    parts = (_gpu_weight_grads if cuda_target(x) else _cpu_weight_grads)(grad, x)
    parts = parts.view(-1, *out.shape[:-1], x.shape[2] // math.prod(out.shape[2:-1]))
    torch.sum(parts[..., : out.shape[-1]], 0, dtype=torch.float32, out=out)


def _cpu_weight_grads(grad: Tensor, x: Tensor) -> Tensor:
    rows, branches, width = x.shape
    parts = max(1, min(2 * torch.get_num_threads(), rows // LEAST_PART_ROWS))
    out = empty(x, parts * branches, grad.shape[2], width, dtype=torch.float32)
    matrices = (_matrices(grad.transpose(0, 1)), _matrices(x.transpose(0, 1)), _matrices(out))
    native().cpu_transposed_product(
        *matrices, branches, parts, x.dtype == torch.bfloat16, _threads()
    )
    return out


def _gpu_weight_grads(grad: Tensor, x: Tensor) -> Tensor:
    """The result is too small to fill a GPU, so rows are dealt in turn to a batch of products."""
    rows, branches, _ = x.shape
    tiles = branches * math.prod(-(-each.shape[2] // GPU_PRODUCT_TILE) for each in (grad, x))
    most = max(1, min(2 * GPU_MULTIPROCESSORS // tiles, rows // LEAST_PART_ROWS))
    parts = next(count for count in range(most, 0, -1) if rows % count == 0)
    grad, x = (each.view(rows // parts, parts * branches, -1) for each in (grad, x))
    return torch.bmm(grad.permute(1, 2, 0), x.transpose(0, 1))


def every_other_frame(x: Tensor) -> Tensor:
    kept = x[:, ::2]
    return empty(x, *kept.shape).copy_(kept)


def empty_cache() -> None:
    """Give back the memory that the fused ops keep on a CPU for the next step."""
    native().release_cached_blocks()


def _matrices(tensor: Tensor) -> tuple[int, ...]:
    branch_step, row_step, _ = tensor.stride()
    return tensor.data_ptr(), *tensor.shape[1:], row_step, branch_step


def _threads() -> tuple[int, int]:
    return openmp_entry(), torch.get_num_threads()
