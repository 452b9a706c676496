"""`fuse`: joining models into one that adds their logits."""

from collections.abc import Sequence
from pathlib import Path

from mpgcn_fast.engines.loading import EXPORT_SUFFIXES, require_source_model
from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.files import require_outputs
from mpgcn_fast.model import members
from mpgcn_fast.model.weighting import require_shares
from mpgcn_fast.model.model_file import read_model, write_model
from mpgcn_fast.options import PathLike, several


def fuse(models: Sequence[PathLike], output: PathLike, *, weights: Sequence[float] = ()) -> Path:
    """`mpgcn fuse`. By default each model's weight is 1."""
    paths, target = [Path(model) for model in several(models)], Path(output)
    require_outputs(target)
    if target.suffix.lower() in EXPORT_SUFFIXES:
        raise MpgcnError(f"{target}: write a .safetensors file first, and export that")
    shares = tuple(map(float, weights)) or (1.0,) * len(paths)
    require_shares(shares, len(paths))
    stored = [read_model(require_source_model(path)) for path in paths]
    write_model(target, members.fuse(stored, shares))
    return target
