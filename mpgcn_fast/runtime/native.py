"""Finding the compiled core."""

from importlib import import_module
from typing import Any

from mpgcn_fast.errors import MpgcnError


def native() -> Any:
    try:
        return import_module("mpgcn_native")
    except ImportError as error:
        raise MpgcnError(
            f"the native core does not load ({error}). It was not built, or was built for another "
            "Python; run `pip install .` in the checkout, with a C++17 compiler installed"
        ) from None
