"""The settings of the topics and of the worker. Importing them is cheap."""

from dataclasses import dataclass
from pathlib import Path

from moodwire.models.errors import MoodwireError


def _require_positive(settings: object, *names: str) -> None:
    for name in names:
        if not 0 < (value := getattr(settings, name)) < 1e6:
            flag = name.replace("_", "-")
            raise MoodwireError(f"--{flag} must be above 0 and below a million, not {value}.")


@dataclass(frozen=True, kw_only=True)
class Retention:
    text_hours: float = 24
    """How long posts' text is kept: in new topics, the examples and the trainer's corpus."""

    def __post_init__(self) -> None:
        _require_positive(self, "text_hours")


@dataclass(frozen=True, kw_only=True)
class TopicSettings:
    partitions: int = 6
    """Partitions of a new raw or scored topic: the most workers that can share the stream."""
    replication: int | None = None
    """Replication factor of new topics. By default 3, or the number of brokers if it is lower."""

    def __post_init__(self) -> None:
        _require_positive(
            self, "partitions", *(() if self.replication is None else ["replication"])
        )


@dataclass(frozen=True, kw_only=True)
class TotalsSettings:
    minute_days: float = 2
    """Days that a minute's totals are kept after their last change."""
    hour_days: float = 35
    """Days that an hour's totals are kept after their last change."""
    day_days: float = 400
    """Days that a day's totals are kept after their last change."""
    examples: int = 500
    """The most example posts kept for each region and watch. With 0, Redis holds no text."""

    def __post_init__(self) -> None:
        _require_positive(self, "minute_days", "hour_days", "day_days")
        if self.examples < 0:
            raise MoodwireError(f"--examples must be 0 or more, not {self.examples}.")


@dataclass(frozen=True, kw_only=True)
class WorkerSettings:
    host: str = "127.0.0.1"
    """The address that the page, /metrics and /health listen on. They have no login."""
    port: int = 6066
    """Their port. 0 takes any free one."""
    hostnames: str = ""
    """Names that they also answer to, with commas between. IP addresses and localhost always do."""
    watches: Path | None = None
    """A file of watches, read again whenever it changes."""
    geojson: Path | None = None
    """A GeoJSON file with regions of your own."""
    patience: float = 60
    """Seconds to keep trying when Kafka or Redis fails, before exiting with an error."""

    def __post_init__(self) -> None:
        _require_positive(self, "patience")
        if not 0 <= self.port <= 65535:
            raise MoodwireError(f"--port must be from 0 to 65535, not {self.port}.")
