"""The accuracy of network inference: `python -m accuracy --help`, from `benchmarks/`."""
