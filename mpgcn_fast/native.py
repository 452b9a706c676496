"""Finding the compiled core."""

import sys
from importlib import import_module
from typing import Any

from mpgcn_fast.errors import MpgcnError


def native() -> Any:
    try:
        return sys.modules.get("mpgcn_native") or import_module("mpgcn_native")
    except ImportError as error:
        raise MpgcnError(
            f"the native core does not load ({error}). It was not built, or was built for another "
            "Python; run `pip install .` in the checkout, with a C++17 compiler installed"
        ) from None


def cpu_has_bf16() -> bool:
    return any(usable and kind == "bf16" for _, kind, usable in native().instruction_sets())
