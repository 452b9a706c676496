"""The plan that the native engines run: a header, the stages and a probe. See docs/plan.md."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from mpgcn_fast.clips.clip import Floats
from mpgcn_fast.errors import concerning
from mpgcn_fast.lowering.continuous import continuous_record, continuous_stages
from mpgcn_fast.lowering.folding import stages_of
from mpgcn_fast.lowering.records import append_record, empty_plan, sealed
from mpgcn_fast.lowering.stages import Stage
from mpgcn_fast.model.continuous import ContinuousSpec
from mpgcn_fast.model.model_file import StoredModel
from mpgcn_fast.model.spec import ModelSpec
from mpgcn_fast.model.version_1 import with_confidence_scale
from mpgcn_fast.native import native
from mpgcn_fast.schema import parse_union

PlannedSpec = ModelSpec | ContinuousSpec

# The names and types of ClipFormat.native_fields, in its order.
FITTING_FIELDS: dict[str, type] = {
    "reassignment": int,
    "left_to_right": int,
    "frame_height": int,
    "window": int,
    "fps": float,
    "confidence_scale": float,
    "mends": int,
}


class Probe(NamedTuple):
    """One clip and its right logits, with which an engine checks itself."""

    poses: Floats
    objects: Floats
    logits: Floats


def build_plan(model: StoredModel[Any]) -> bytearray:
    assert model.spec.has_plan
    is_continuous = isinstance(model.spec, ContinuousSpec)
    return plan_of_stages(model.spec, (continuous_stages if is_continuous else stages_of)(model))


def plan_of_stages(spec: PlannedSpec, stages: list[Stage]) -> bytearray:
    plan = empty_plan()
    append_record(plan, "header", "header", _header(spec))
    if isinstance(spec, ContinuousSpec):
        append_record(plan, "continuous", "continuous", continuous_record(spec))
    for stage in stages:
        fields = dict(vars(stage))
        append_record(plan, stage.kind, fields.pop("name"), fields)
    return sealed(plan)


def with_probe(plan: bytearray, probe: Probe) -> bytearray:
    """`probe` is a batch of one clip."""
    proven = plan.copy()
    clip = {name: batch[0] for name, batch in probe._asdict().items()}
    append_record(proven, "probe", "probe", clip)
    return sealed(proven)


def read_plan(path: Path) -> bytes:
    native().require_plan_size(path.stat().st_size)
    return path.read_bytes()


def plan_spec(plan: bytes | bytearray) -> PlannedSpec:
    with concerning("the plan's metadata", ValueError):
        described = native().describe_plan(plan)
        metadata = json.loads(described["metadata"])
        spec: PlannedSpec = parse_union(PlannedSpec, metadata)
    if "confidence_scale" in metadata["clip"]:
        return spec
    return with_confidence_scale(spec, described["confidence_scale"])  # derived for version 1


def _header(spec: PlannedSpec) -> dict[str, Any]:
    layout = spec.layout
    fitting = zip(FITTING_FIELDS.items(), spec.clip.native_fields, strict=True)
    familiar = asdict(spec.familiar) if spec.familiar else {}
    return {
        "metadata": json.dumps(asdict(spec)),
        "frames": spec.clip.frames,
        "people": spec.clip.people,
        "joints": len(layout.skeleton.joints),
        "objects": len(layout.objects),
        "channels": layout.channels,
        "axes": layout.axes,
        "centre": layout.centre,
        "parents": layout.parents,
        "separate_graphs": isinstance(spec, ContinuousSpec) or spec.network.separate_graphs,
        **{name: convert(value) for (name, convert), value in fitting},
        "scene_centre": spec.clip.centre and [*map(float, spec.clip.centre)],
        **{f"familiar.{end}": ends for end, ends in familiar.items()},
        "classes": spec.classes,
        "person_classes": spec.person_classes,
        "background": spec.classes.index(spec.background)
        if spec.background in spec.classes
        else -1,
    }
