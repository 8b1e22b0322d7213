"""The fault drill. `python -m benchmarks.faults --help` describes it."""
