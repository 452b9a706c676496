"""`fuse`: joining models into one that weighs their logits."""

from collections.abc import Sequence
from pathlib import Path

from mpgcn_fast.engines.loading import EXPORT_SUFFIXES, read_fused
from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.files import require_outputs
from mpgcn_fast.model.model_file import write_model
from mpgcn_fast.options import PathLike, several


def fuse(models: Sequence[PathLike], output: PathLike, *, weights: Sequence[float] = ()) -> Path:
    """`mpgcn fuse`. By default each model's weight is 1."""
    paths, target = [Path(model) for model in several(models)], Path(output)
    require_outputs(target)
    if target.suffix.lower() in EXPORT_SUFFIXES:
        raise MpgcnError(f"{target}: write a .safetensors file first, and export that")
    write_model(target, read_fused(paths, weights))
    return target
