"""Programs that some tests need beside Kafka and Redis."""

import os
import shutil

import pytest

from moodwire.cli.local.programs import from_conda


def installed(name):
    """A program from the PATH. CI must have it; elsewhere the test is skipped."""
    if not (path := shutil.which(name)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not on the PATH")
    return path


def fetched(name):
    """A program from the PATH, or else from conda-forge."""
    return shutil.which(name) or str(from_conda(name, f"bin/{name}"))
