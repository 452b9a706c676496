"""The plan's container: records of named, typed tensors. csrc/plan/records.cpp reads it."""

import struct
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mpgcn_fast.native import native

MAGIC = b"MPGCNPLN"
FORMAT_VERSION = 3
INTEGERS, FLOATS, TEXTS = range(3)


def empty_plan() -> bytearray:
    return bytearray(MAGIC + _words(FORMAT_VERSION, 0, 0))  # with room for the checksum


def append_record(plan: bytearray, kind: str, name: str, fields: Mapping[str, Any]) -> None:
    """A named tuple becomes fields such as `skip.bias`, and a tuple of them `taps.0.bias`."""
    tensors = [tensor for field, value in fields.items() for tensor in _tensors(field, value)]
    plan += _text(kind) + _text(name) + _words(len(tensors))
    for field, tensor in tensors:
        element = {"b": INTEGERS, "i": INTEGERS, "f": FLOATS, "O": TEXTS}[tensor.dtype.kind]
        plan += _text(field) + _words(element, tensor.ndim, *tensor.shape)
        if element == TEXTS:
            plan += b"".join(map(_text, tensor.flat))
        else:
            plan += np.ascontiguousarray(tensor, "<f4" if element == FLOATS else "<i4").data


def sealed(plan: bytearray) -> bytearray:
    native().seal_plan(plan)
    return plan


def _tensors(name: str, value: Any) -> Iterator[tuple[str, NDArray[Any]]]:
    """None and an empty tuple give no field."""
    first = value[0] if isinstance(value, tuple | list) and value else value
    if hasattr(value, "_asdict"):
        for part, inner in value._asdict().items():
            yield from _tensors(f"{name}.{part}", inner)
    elif hasattr(first, "_asdict"):
        for index, inner in enumerate(value):
            yield from _tensors(f"{name}.{index}", inner)
    elif isinstance(first, str):
        yield name, np.array(value, object)
    elif value is not None and not (isinstance(value, tuple) and not value):
        yield name, np.asarray(value)


def _words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}i", *values)


def _text(text: str) -> bytes:
    encoded = text.encode()
    return _words(len(encoded)) + encoded + bytes(-len(encoded) % 4)
