"""Text in, sentiment out: `load().score(["what a day :)"])`."""

from pathlib import Path
from typing import TYPE_CHECKING

from moodwire.models.errors import MoodwireError

if TYPE_CHECKING:
    from moodwire.models.bundle import Bundle

STARTER = Path(__file__).with_name("starter.bundle")


def load(model: str | Path | None = None) -> "Bundle":
    """The bundle in a file, or else the starter."""
    # Imported late, so that commands which only need this package's errors start without Numba.
    from moodwire.models.bundle import Bundle

    path = Path(model or STARTER)
    try:
        return Bundle.from_bytes(path.read_bytes())
    except OSError as error:
        raise MoodwireError(f"Cannot read the bundle {path}: {error.strerror}.") from error
    except MoodwireError as error:
        raise MoodwireError(f"{path}: {error}") from error
