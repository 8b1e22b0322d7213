"""The libraries of the `train` extra, which an install may lack."""

from importlib.util import find_spec

TRAIN_EXTRA = ("gensim", "matplotlib", "scipy", "sklearn", "torch", "xgboost")


def missing_for_training() -> str | None:
    return next((name for name in TRAIN_EXTRA if not find_spec(name)), None)
