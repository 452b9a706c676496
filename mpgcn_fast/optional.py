"""Libraries that come with an extra."""

from importlib import import_module
from typing import Any

from mpgcn_fast.errors import MpgcnError


def optional_import(name: str, extra: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        raise MpgcnError(
            f"this needs {name} ({error}); run `pip install '.[{extra}]'` in the checkout"
        ) from None
