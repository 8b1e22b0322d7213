"""Pipelines that a competent user would write with VADER, for `benchmarks.pipeline` to run."""
