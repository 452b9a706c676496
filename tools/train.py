#!/usr/bin/env python3
"""The same as `mpgcn train`, in a form that torchrun can start."""

import sys

from mpgcn_fast.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
