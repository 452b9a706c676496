#!/usr/bin/env python3
"""The same as `mpgcn export MODEL -o model.engine`."""

import sys

from mpgcn_fast.cli import main

if __name__ == "__main__":
    sys.exit(main(["export", *sys.argv[1:]]))
