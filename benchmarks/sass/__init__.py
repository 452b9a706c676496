"""Reads the machine code that nvcc makes of a kernel, and counts what a launch of it would do."""
