"""`model.safetensors`: the weights, with the model's spec as JSON in the header."""

import json
import zlib
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from mpgcn_fast.errors import MpgcnError, concerning, require_version
from mpgcn_fast.files import staged
from mpgcn_fast.model.fusion import AnySpec
from mpgcn_fast.model.version_1 import (
    learnt_confidence_scale,
    require_living_norms,
    with_confidence_scale,
)
from mpgcn_fast.schema import parse_union

FORMAT_VERSION = 3
FILE_NAME = "model.safetensors"
MAX_FILE_BYTES = 4 << 30
_TAIL_BYTES = 4096
Tensors = dict[str, NDArray[Any]]
Spec = TypeVar("Spec", bound=AnySpec, covariant=True)


@dataclass(frozen=True, eq=False)
class StoredModel(Generic[Spec]):
    spec: Spec
    weights: Tensors  # by the names of the torch module's state_dict

    def weight(self, name: str, *shape: int) -> NDArray[Any]:
        if name not in self.weights:
            raise MpgcnError(f"the weight {name} is missing")
        if (found := self.weights[name].shape) != shape:
            raise MpgcnError(f"the weight {name} must have shape {list(shape)}, got {list(found)}")
        return self.weights[name]


class TensorFile(NamedTuple):
    version: int
    header: dict[str, Any]
    tensors: Tensors


def write_tensors(
    path: Path,
    kind: str,
    version: int,
    header: dict[str, Any],
    tensors: Tensors,
    replace: bool = False,
) -> None:
    """Write a versioned safetensors file, whole or not at all."""
    tensors = {name: np.asarray(tensor, order="C") for name, tensor in tensors.items()}
    seal = {"format_version": version, "checksum": _checksum(header, tensors)}
    with staged(path, replace) as draft:
        draft.write_bytes(save(tensors, {f"mpgcn_{kind}": json.dumps(seal | header)}))


def _checksum(header: dict[str, Any], tensors: Tensors) -> int:
    checksum = zlib.crc32(json.dumps(header).encode())
    for name, tensor in sorted(tensors.items()):
        checksum = zlib.crc32(f"{name} {tensor.dtype.str} {tensor.shape}".encode(), checksum)
        checksum = zlib.crc32(tensor.data, checksum)
    return checksum


def require_sane_file(path: Path) -> None:
    if not path.is_file():
        raise MpgcnError("no such file")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise MpgcnError(f"larger than {MAX_FILE_BYTES >> 30} GB, so it is not one of our files")


def read_tensors(path: Path, kind: str, newest: int) -> TensorFile:
    require_sane_file(path)
    try:
        with safe_open(path, framework="numpy") as file:
            header = json.loads((file.metadata() or {}).get(f"mpgcn_{kind}", "{}"))
            version = header.pop("format_version", None) if isinstance(header, dict) else None
            require_version(kind, version, newest)
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, json.JSONDecodeError, TypeError, RecursionError) as error:
        raise MpgcnError(
            f"truncated, damaged or not an mpgcn-fast {kind} ({error}); copy it again, or run "
            "`mpgcn convert` if it is a checkpoint of the authors' program"
        ) from None
    if version == 1:
        require_living_norms(tensors)
    elif header.pop("checksum", None) != _checksum(header, tensors):
        _require_finite(tensors)  # which says where the damage is
        raise MpgcnError("it is damaged: it fails its checksum; copy it again")
    return TensorFile(cast(int, version), header, tensors)


def write_model(path: str | Path, model: StoredModel[AnySpec], replace: bool = False) -> None:
    _require_finite(model.weights)
    write_tensors(Path(path), "model", FORMAT_VERSION, asdict(model.spec), model.weights, replace)


def read_model(path: str | Path) -> StoredModel[AnySpec]:
    """Read a model file, or the one in a run's folder."""
    path = Path(path) / FILE_NAME if Path(path).is_dir() else Path(path)
    with concerning(path):
        version, header, weights = read_tensors(path, "model", FORMAT_VERSION)
        _require_finite(weights)
        spec = parse_union(AnySpec, header)
        if version == 1:
            _require_written_tail(path)
            spec = with_confidence_scale(spec, learnt_confidence_scale(spec, weights))
        return StoredModel(spec, weights)


def _require_written_tail(path: Path) -> None:
    """A copy that stopped early ends in zeros, and no layer's weights do."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _TAIL_BYTES, 0))
        if not any(file.read()):
            raise MpgcnError("it is damaged (it ends in zeros); copy it again")


def _require_finite(weights: Tensors) -> None:
    for name, tensor in weights.items():
        if not np.isfinite(tensor).all():
            raise MpgcnError(f"the weight {name} holds NaN or infinity")
