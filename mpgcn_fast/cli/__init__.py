"""The `mpgcn` command. A command's module is imported only when it runs, so that help is quick."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module

from mpgcn_fast.cli.parser import build_parser
from mpgcn_fast.errors import MpgcnError


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    # NumPy's BLAS does no work here, and its threads would spin on the engine's cores.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    try:
        status: int | None = import_module(f"{__name__}.{arguments.module}").run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # whoever reads our output has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (MpgcnError, OSError, MemoryError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 130
    return status or 0
