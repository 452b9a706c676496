"""Building a TensorRT engine, from our ONNX or around our plugin, with 10.3 to 11 or RTX."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mpgcn_fast.errors import MpgcnError, require_range
from mpgcn_fast.files import require_outputs, staged
from mpgcn_fast.lowering.probe import USUAL_PEOPLE
from mpgcn_fast.lowering.tensorrt_library import TensorRT
from mpgcn_fast.model.continuous import ContinuousSpec
from mpgcn_fast.model.task import Task


@dataclass(frozen=True)
class BuildOptions:
    batch: int = 1  # tuned for
    max_batch: int = 16
    timing_cache: Path | None = None
    max_frames: int | None = None  # in a continuous model's chunk

    def __post_init__(self) -> None:
        require_range("--max-batch", self.max_batch, 1, 1024)
        require_range("--batch", self.batch, 1, self.max_batch)


class EngineBuilder:
    def __init__(self, library: TensorRT, spec: Task, options: BuildOptions) -> None:
        self.library, self.trt, self.spec, self.options = library, library.module, spec, options
        try:
            self.builder = self.trt.Builder(library.logger)
        except (TypeError, RuntimeError):  # its constructor gave a null pointer
            raise library.failure(
                "TensorRT cannot start; it builds only on a machine with a GPU"
            ) from None

    def from_onnx(self, content: bytes) -> bytes:
        network = self._network()
        parser = self.trt.OnnxParser(network, self.library.logger)
        if not parser.parse(content):
            raise MpgcnError(f"TensorRT cannot parse the ONNX model: {parser.get_error(0)}")
        return self._build(network)

    def around_plugin(self, plan: bytearray) -> bytes:
        trt, network = self.trt, self._network()
        inputs = [
            network.add_input(name, trt.float32, (-1, *shape))
            for name, shape in self.spec.input_shapes.items()
        ]
        plugin = self.library.create_plugin(np.frombuffer(plan, np.int8))
        logits = network.add_plugin_v3(inputs, [], plugin).get_output(0)
        logits.name = "logits"
        network.mark_output(logits)
        return self._build(network)

    def _network(self) -> Any:
        return self.builder.create_network(
            1 << int(self.trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
        )

    def _shapes(self) -> list[dict[str, tuple[int, ...]]]:
        """The least, the usual and the largest. Usually a chunk is one live step and its past."""
        if not isinstance(spec := self.spec, ContinuousSpec):
            return [spec.input_shapes] * 3
        stride, limit = spec.network.stride, spec.clip.people
        return [
            spec.chunk_shapes(stride, 1),
            spec.chunk_shapes(spec.context_frames + stride, min(USUAL_PEOPLE, limit)),
            spec.chunk_shapes(self.options.max_frames, limit),
        ]

    def _build(self, network: Any) -> bytes:
        config, options = self.builder.create_builder_config(), self.options
        config.clear_flag(self.trt.BuilderFlag.TF32)  # it would round the fp32 parts to 10 bits
        profile = self.builder.create_optimization_profile()
        batches = (1, options.batch, options.max_batch)
        sizes = list(zip(batches, self._shapes(), strict=True))
        for name in self.spec.input_shapes:
            profile.set_shape(name, *((batch, *shapes[name]) for batch, shapes in sizes))
        config.add_optimization_profile(profile)
        # TensorRT-RTX times nothing while it builds, so it has no cache.
        path = None if self.library.is_rtx else options.timing_cache
        is_extended = path is not None and path.exists()  # TensorRT checks that it is a cache
        if path:
            if not is_extended:
                require_outputs(path)
            cache = config.create_timing_cache(path.read_bytes() if is_extended else b"")
            if not cache or not config.set_timing_cache(cache, ignore_mismatch=False):
                raise self.library.failure(
                    f"{path} is not a timing cache for this GPU and TensorRT; remove it"
                )
        built = self.builder.build_serialized_network(network, config)
        if built is None:
            raise self.library.failure("TensorRT could not build the engine")
        if path:
            with staged(path.resolve(), replace=is_extended) as draft:
                draft.write_bytes(bytes(config.get_timing_cache().serialize()))
        return bytes(built)
