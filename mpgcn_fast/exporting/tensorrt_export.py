"""Builds each TensorRT route that it can, checks and times it, and keeps the faster."""

import math
import statistics
import timeit
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from mpgcn_fast.engines.engine import Steps
from mpgcn_fast.engines.halo import most_frames
from mpgcn_fast.engines.native_engine import proven_plan
from mpgcn_fast.engines.tensorrt_engine import (
    EngineInfo,
    TensorRTEngine,
    companion_of,
    describe_gpu,
    fingerprint,
    write_companion,
)
from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.exporting.checking import Reference, require_agreement
from mpgcn_fast.files import require_outputs, staged
from mpgcn_fast.lowering import onnx_bytes
from mpgcn_fast.lowering.plan import Probe
from mpgcn_fast.lowering.probe import ChunkProbe
from mpgcn_fast.lowering.tensorrt_builder import BuildOptions, EngineBuilder
from mpgcn_fast.lowering.tensorrt_library import TensorRT
from mpgcn_fast.model.continuous import ContinuousSpec
from mpgcn_fast.model.model_file import StoredModel

ROUTES = ("plugin", "onnx")
TIMED_CALLS = 50


class Candidate(NamedTuple):
    milliseconds: float  # infinite if it could not be run
    info: EngineInfo
    content: bytes


def export_engine(
    model: StoredModel[Any],
    reference: Reference,
    path: Path,
    precision: str,
    route: str,
    options: BuildOptions,
    force: bool,
) -> list[str]:
    """Returns the lines of its report."""
    library = TensorRT.find()
    if isinstance(model.spec, ContinuousSpec):
        options = replace(options, max_frames=most_frames(model.spec))
    builder, has_gpu = EngineBuilder(library, model.spec, options), torch.cuda.is_available()
    gpu = describe_gpu(0) if has_gpu else None
    common = EngineInfo(
        model.spec, precision, "", options.max_batch, library.version, gpu, "", options.max_frames
    )
    report, candidates = [], []
    for name in ROUTES if route == "auto" else [route]:
        try:
            content = _build(builder, model, name, precision)
            info = replace(common, route=name, fingerprint=fingerprint(content))
            ms, outcome = math.inf, "built, but UNCHECKED, as torch sees no GPU to run it on"
            if has_gpu:
                engine = TensorRTEngine(library, content, info, 0)
                error = require_agreement(engine, reference)
                ms = _time(engine, reference.probe, options.batch)
                outcome = f"{ms:.3f} ms at batch {options.batch}; within {error:.0e} of the model"
            candidates.append(Candidate(ms, info, content))
        except MpgcnError as error:
            outcome = f"not used: {error}"
        report.append(f"{name} route: {outcome}")
    if not candidates:
        raise MpgcnError("; ".join(report))
    best = min(candidates, key=lambda candidate: candidate.milliseconds)
    companion = companion_of(path)
    with staged(companion, force) as companion_draft, staged(path, force) as draft:
        draft.write_bytes(best.content)
        write_companion(draft, best.info, reference.probe)
        companion_of(draft).rename(companion_draft)
        if not force:  # so that neither is written without the other
            require_outputs(path, companion)
    kept = f"kept the {best.info.route} route, in {precision}, for {library.version}"
    return [*report, f"{kept}; keep {companion.name} beside it"]


def _build(builder: EngineBuilder, model: StoredModel[Any], route: str, precision: str) -> bytes:
    is_continuous = isinstance(model.spec, ContinuousSpec)
    if route == "onnx":
        return builder.from_onnx(onnx_bytes(model, precision, people=is_continuous))
    if is_continuous:
        raise MpgcnError(
            "the plugin takes clips; a continuous model's plan runs on our CUDA engine"
        )
    if not model.spec.has_plan:
        raise MpgcnError(
            "the plugin runs one MP-GCN, and only variants that the fused kernels cover"
        )
    if precision != "fp16":
        raise MpgcnError("the plugin runs in fp16")
    return builder.around_plugin(proven_plan(model))


def _time(engine: TensorRTEngine, probe: Probe | ChunkProbe, batch: int) -> float:
    call: Callable[[], object]
    if isinstance(probe, ChunkProbe):
        chunk = probe.poses, probe.objects, probe.facts
        call = partial(engine.advance, [Steps(engine.make_past(), *chunk) for _ in range(batch)])
    else:
        call = partial(engine.run, *(np.repeat(array, batch, axis=0) for array in probe))
    return 1000 * statistics.median(timeit.repeat(call, number=1, repeat=TIMED_CALLS))
