"""`doctor`: what was built, and how to mend the rest."""

import platform
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module, metadata, util

from mpgcn_fast.devices import cuda_obstacle, driver_gpus
from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.lowering import records
from mpgcn_fast.lowering.tensorrt_library import PACKAGES, TensorRT, plugin_path
from mpgcn_fast.native import native
from mpgcn_fast.sources.detectors.libraries import ultralytics
from mpgcn_fast.version import __version__

_LIBRARIES = (
    "numpy",
    "safetensors",
    "yaml",
    "tqdm",
    "torch",
    "matplotlib",
    "tensorboard",
    "ijson",
    "orjson",
    "sklearn",
)


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    detail: str


def doctor() -> list[Check]:
    """`mpgcn doctor`."""
    checks: dict[str, Callable[[], str]] = {
        "mpgcn-fast": lambda: (
            f"{__version__}, Python {platform.python_version()}, {platform.machine()}"
        ),
        "libraries": _libraries,
        "native core": _core,
        "CPU kernels": _cpu_kernels,
        "CUDA kernels": _cuda_kernels,
        "inference": _inference,
        "streams": _streams,
        "training": _training,
        "exports": _exports,
        "video": _video,
    }
    rows = []
    for name, check in checks.items():
        try:
            rows.append(Check(name, True, check()))
        except (MpgcnError, ImportError, OSError) as error:
            rows.append(Check(name, False, str(error)))
    return rows


def _libraries() -> str:
    try:
        return ", ".join(f"{name} {import_module(name).__version__}" for name in _LIBRARIES)
    except ImportError as error:
        raise MpgcnError(f"{error}; run `pip install .` in the checkout again") from None


def _core() -> str:
    core = native()
    if core.PLAN_VERSION != records.FORMAT_VERSION:
        raise MpgcnError(f"{core.__file__} is from another release; run `pip install .` again")
    return f"{core.__file__}, built by {core.COMPILER}"


def _cpu_kernels() -> str:
    return ", ".join(
        f"{name} {precision}{'' if usable else ' (not on this processor)'}"
        for name, precision, usable in native().instruction_sets()
    )


def _cuda_kernels() -> str:
    built = getattr(native(), "CUDA_BUILD", "not built")
    if (obstacle := cuda_obstacle()) is None:
        return f"{built}; {native().describe_cuda_device(0)}"
    if driver_gpus():
        raise MpgcnError(obstacle)
    return f"{built}; unused, as there is no GPU"


def _inference() -> str:
    """Runs a small model on the default engine, and compares it with the torch modules."""
    import numpy as np
    import torch

    from mpgcn_fast.clips.fitting import ClipFormat
    from mpgcn_fast.clips.random_clips import random_clips
    from mpgcn_fast.model.spec import ModelSpec
    from mpgcn_fast.nn.storage import from_stored, untrained
    from mpgcn_fast.recognition.recognizer import Recognizer
    from mpgcn_fast.skeleton import Layout
    from mpgcn_fast.training.defaults import SMALL_NETWORK

    spec = ModelSpec(
        Layout.of("coco17", ["ball"]), tuple("abcdefgh"), ClipFormat(8, 2), SMALL_NETWORK
    )
    model, clips = untrained(spec), random_clips(spec.layout, spec.clip, 2)
    recognizer = Recognizer(model)
    with torch.no_grad():
        wanted = from_stored(model)(*map(torch.from_numpy, clips)).numpy()
    error = np.linalg.norm(recognizer.logits(*clips) - wanted) / np.linalg.norm(wanted)
    if not error < 0.02:
        raise MpgcnError(
            f"{recognizer.backend} is {error:.0%} off the torch model; rebuild and report it"
        )
    return f"{recognizer.backend}; agrees with the torch model to {error:.0e}"


def _streams() -> str:
    """The same for a small continuous model, a step at a time and in chunks."""
    from mpgcn_fast.clips.fitting import ClipFormat
    from mpgcn_fast.engines.loading import open_model
    from mpgcn_fast.exporting.checking import TOLERANCE, reference_of
    from mpgcn_fast.model.continuous import ContinuousSpec, EventRule
    from mpgcn_fast.nn.storage import untrained
    from mpgcn_fast.skeleton import Layout
    from mpgcn_fast.training.recordings import WIDTHS

    layout, form = Layout.of("box", ["ball"]), ClipFormat(8, 4)
    model = untrained(ContinuousSpec(layout, ("a", "b"), form, WIDTHS["small"], (EventRule(),) * 2))
    model.weights["classifier.bias"][:] = 0  # or it would hide what the blocks compute
    model.weights["classifier.weight"] *= 100
    engine = open_model(model, "auto", None, None)
    error, backend = reference_of(model).error_of(engine), f"{engine.device}, {engine.precision}"
    if not error < TOLERANCE[engine.precision]:
        raise MpgcnError(f"{backend} is {error:.1%} off the torch model; rebuild and report it")
    return f"{backend}; agrees with the torch model to {error:.0e}"


def _training() -> str:
    from mpgcn_fast.nn.device import choose_device
    from mpgcn_fast.training.step import resolve_precision

    device = choose_device("auto")
    return f"{device}, {resolve_precision('auto', device)}"


def _video() -> str:
    if not util.find_spec("av"):
        return "none; run `pip install '.[movenet]'`, or '.[video]' for Ultralytics too"
    found = [f"PyAV {import_module('av').__version__}"]
    has_litert = util.find_spec("ai_edge_litert")
    found.append(
        f"LiteRT {metadata.version('ai-edge-litert')}" if has_litert else "no LiteRT, for MoveNet"
    )
    has_yolo = util.find_spec("ultralytics") and ultralytics("models")
    found.append(f"Ultralytics {metadata.version('ultralytics')}" if has_yolo else "no Ultralytics")
    return ", ".join(found)


def _exports() -> str:
    """These are optional, so what is missing is noted and is no failure."""
    has_onnx = all(map(util.find_spec, ("onnx", "onnxruntime", "onnxscript")))
    onnx = "ONNX ready" if has_onnx else "for ONNX, run `pip install '.[onnx]'`"
    if not any(map(util.find_spec, PACKAGES)):
        return f"{onnx}; no TensorRT (see docs/deployment.md)"
    plugin = plugin_path() if plugin_path().exists() else "not built (it needs TensorRT's headers)"
    return f"{onnx}; {TensorRT.find().version}; plugin {plugin}"
