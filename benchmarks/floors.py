"""The least arithmetic and traffic that one clip needs."""

import math
from typing import NamedTuple

import numpy as np

from mpgcn_fast.model.spec import DILATIONS, TAPS, BlockShape, ModelSpec

HALF_BYTES = 2


class Floor(NamedTuple):
    """For a block of the main stream, or the same block of every branch."""

    block_macs: int
    gate_macs: int
    values_in: int
    values_out: int


def stage_floors(spec: ModelSpec) -> list[Floor]:
    branches, frames = len(spec.network.streams), spec.clip.frames
    floors = [_floor(spec, shape, frames, branches) for shape in spec.branch_blocks]
    for shape in spec.main_blocks:
        floors.append(_floor(spec, shape, frames, 1))
        frames = -(-frames // shape.stride)
    return floors


def launch_floors(spec: ModelSpec) -> list[tuple[int, int]]:
    """For each of the CUDA engine's launches: its multiply-adds, and its bytes in and out once."""
    stages, pose_bytes = stage_floors(spec), 4 * math.prod(spec.input_shapes["poses"])
    needs = [(0, pose_bytes)] if spec.network.scaling == "spread" else []
    needs.append((0, pose_bytes + HALF_BYTES * stages[0].values_in))
    for stage in stages:
        needs.append((stage.block_macs, HALF_BYTES * (stage.values_in + stage.values_out)))
        needs += [(0, HALF_BYTES * stage.values_out), (stage.gate_macs, 0)]
    classifier = spec.network.main_widths[-1] * len(spec.classes)
    return [*needs, (0, HALF_BYTES * stages[-1].values_out), (classifier, 0)]


def needed_macs(spec: ModelSpec) -> int:
    return sum(floor.block_macs + floor.gate_macs for floor in stage_floors(spec))


def _floor(spec: ModelSpec, shape: BlockShape, frames: int, branches: int) -> Floor:
    graph, (in_width, width, stride) = spec.graph, shape
    out_frames, quarter = -(-frames // stride), width // 4
    # A partition is projected only at the nodes that it reaches.
    projected = len(np.unique(graph.partition * graph.nodes + graph.target))
    projected += graph.nodes * (in_width != width)
    spatial = frames * in_width * (projected * width + len(graph.weight))
    each_out_row = len(DILATIONS) * TAPS * quarter**2 + width * (width if stride > 1 else quarter)
    temporal = graph.nodes * (frames * width * 3 * quarter + out_frames * each_out_row)
    gate = (out_frames + max(spec.group_of) + 1) * 2 * width * (width // spec.network.reduction)
    sizes = (
        spatial + temporal,
        gate,
        graph.nodes * frames * in_width,
        graph.nodes * out_frames * width,
    )
    return Floor(*(size * branches * spec.graphs for size in sizes))
