"""Where compiled kernels are kept: in a folder named after all the code that they are made of.

Numba's own folders go by a kernel's path and its own file. So they miss a change to a piece that it
takes from another file, and each install of the same code would compile anew.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core.caching import InTreeCacheLocator

_PACKAGE = Path(__file__).parent
_config: Any = numba.config


@cache
def _folder() -> str:
    sources = b"".join(path.read_bytes() for path in sorted(_PACKAGE.rglob("*.py")))
    return f"kernels-{numba.__version__}-{hashlib.sha256(sources).hexdigest()[:16]}"


class InUserCache(InTreeCacheLocator):
    def get_cache_path(self) -> str:
        try:
            root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_path("moodwire")
        except RuntimeError as error:  # The user has no home. Numba goes on after an OSError.
            raise OSError(error) from error
        return str(Path(root, _folder()))


class BesideTheCode(InTreeCacheLocator):
    def get_cache_path(self) -> str:
        return str(_PACKAGE / "__pycache__" / _folder())


@contextmanager
def our_folders() -> Iterator[None]:
    """A kernel that is declared meanwhile takes the first of the two that it can write to."""
    theirs = _config.CACHE_LOCATOR_CLASSES
    _config.CACHE_LOCATOR_CLASSES = f"{__name__}.InUserCache,{__name__}.BesideTheCode"
    try:
        yield
    finally:
        _config.CACHE_LOCATOR_CLASSES = theirs
