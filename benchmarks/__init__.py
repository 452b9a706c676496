"""Timings beside the peers. Run from the checkout: `python -m benchmarks.cpu_inference`."""
