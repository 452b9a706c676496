#!/usr/bin/env python3
"""The same as `mpgcn reproduce`."""

import sys

from mpgcn_fast.cli import main

if __name__ == "__main__":
    sys.exit(main(["reproduce", *sys.argv[1:]]))
