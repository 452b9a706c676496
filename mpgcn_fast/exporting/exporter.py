"""`export`. The file's suffix chooses the format."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mpgcn_fast.engines.loading import EXPORT_SUFFIXES, open_file, require_source_model
from mpgcn_fast.engines.native_engine import proven_plan
from mpgcn_fast.engines.tensorrt_engine import companion_of
from mpgcn_fast.errors import MpgcnError, unknown
from mpgcn_fast.exporting.checking import CLIPS, reference_of, require_agreement
from mpgcn_fast.exporting.tensorrt_export import export_engine
from mpgcn_fast.files import require_apart, require_outputs, staged
from mpgcn_fast.lowering import onnx_bytes
from mpgcn_fast.lowering.tensorrt_builder import BuildOptions
from mpgcn_fast.model.continuous import ContinuousSpec
from mpgcn_fast.model.model_file import StoredModel, read_model
from mpgcn_fast.options import PathLike, optional_path, refuse_given

_OF_TENSORRT = ("route", "batch", "max_batch", "timing_cache")
USUAL_CAMERAS = 4  # in one call of an engine, which keeps room for the longest and fullest chunks


@dataclass(frozen=True)
class Exported:
    path: Path
    report: tuple[str, ...]  # how it was checked, a line for each route


def export(
    model: PathLike,
    output: PathLike,
    *,
    precision: str | None = None,
    force: bool = False,
    route: str | None = None,
    batch: int | None = None,
    max_batch: int | None = None,
    timing_cache: PathLike | None = None,
) -> Exported:
    """`mpgcn export`. The last four options are TensorRT's; docs/deployment.md explains them."""
    given, path = dict(locals()), Path(output)
    stored = read_model(require_source_model(Path(model)))
    is_engine = path.suffix.lower() == ".engine"
    if not is_engine:
        refuse_given(given, "is only for a TensorRT .engine", _OF_TENSORRT)
    if precision not in (None, "fp32", "fp16"):
        raise unknown("precision", precision, ("fp32", "fp16"))
    if route not in (None, "auto", "plugin", "onnx"):
        raise unknown("route", route, ("auto", "plugin", "onnx"))
    companion = companion_of(path) if is_engine else None
    if not force:
        require_outputs(path, companion, fix="add --force to replace it")
    require_apart(path, companion, optional_path(timing_cache))
    batch = 1 if batch is None else batch
    usual = USUAL_CAMERAS if isinstance(stored.spec, ContinuousSpec) else BuildOptions.max_batch
    most = max(batch, usual) if max_batch is None else max_batch
    options = BuildOptions(
        batch, most, optional_path(timing_cache) or path.with_suffix(".timing-cache")
    )
    report = export_model(stored, path, precision, route or "auto", options, force)
    return Exported(path, tuple(report))


def export_model(
    model: StoredModel[Any],
    path: Path,
    precision: str | None = None,
    route: str = "auto",
    options: BuildOptions | None = None,
    force: bool = False,
) -> list[str]:
    """Write `path` whole and checked, or not at all. Returns the lines of a report."""
    suffix = path.suffix.lower()
    if suffix not in EXPORT_SUFFIXES:
        raise MpgcnError(f"{path}: the name must end in {', '.join(EXPORT_SUFFIXES)}")
    if suffix == ".mpgcn" and precision:
        raise MpgcnError("a plan serves every precision, which is chosen at load; leave it out")
    if suffix == ".mpgcn" and not model.spec.has_plan:
        raise MpgcnError(
            "a plan holds one MP-GCN, and only variants that the fused kernels cover; export this "
            "model as .onnx or .engine"
        )
    reference = reference_of(model)
    if suffix == ".engine":
        return export_engine(
            model, reference, path, precision or "fp16", route, options or BuildOptions(), force
        )
    with staged(path, force) as draft:
        draft.write_bytes(
            onnx_bytes(model, precision or "fp32") if suffix == ".onnx" else proven_plan(model)
        )
        engine = open_file(draft, "cpu", None, None)
        error = require_agreement(engine, reference)
    return [f"within {error:.0e} of the model on {CLIPS} clips ({engine.describe()})"]
