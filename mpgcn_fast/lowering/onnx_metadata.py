"""What an ONNX export says of itself, as JSON under one key of its metadata."""

import json
from dataclasses import asdict, dataclass

from mpgcn_fast.errors import concerning, require_version
from mpgcn_fast.model.fusion import AnySpec
from mpgcn_fast.schema import parse

FORMAT_VERSION = 3
METADATA_KEY = "mpgcn"


@dataclass(frozen=True)
class OnnxMetadata:
    format_version: int
    precision: str
    model: AnySpec


def metadata_text(spec: AnySpec, precision: str) -> str:
    return json.dumps(asdict(OnnxMetadata(FORMAT_VERSION, precision, spec)))


def read_metadata(text: str) -> OnnxMetadata:
    with concerning("its metadata", ValueError, AttributeError):
        content = json.loads(text)
        require_version("ONNX export", content.get("format_version"), FORMAT_VERSION)
        return parse(OnnxMetadata, content)
