"""The trainer's settings. Importing them costs nothing, so that help is quick."""

import re
from dataclasses import dataclass
from pathlib import Path

from moodwire.models.errors import MoodwireError
from moodwire.stream.posts import language_code


@dataclass(frozen=True, kw_only=True)
class Selection:
    country: str | None = None
    """Learn only from posts placed in this country: an ISO 3166-1 code, such as BR."""
    language: str | None = None
    """Learn only from posts tagged with this language, such as pt."""
    from_nothing: bool = False
    """Start from no model at all, instead of the starter."""
    ensemble: Path | None = None
    """A TOML file that names the members and their vote. By default, those of the model before."""

    def __post_init__(self) -> None:
        if self.country and not re.fullmatch(r"[A-Za-z]{2}", self.country):
            raise MoodwireError(
                f"--country takes a two-letter code such as BR, not {self.country}."
            )
        if self.language and not re.fullmatch(r"[A-Za-z]{2,3}", self.language):
            raise MoodwireError(f"--language takes a code such as pt, not {self.language}.")

    def takes(self, country: str | None, language: str | None) -> bool:
        if self.country and (country or "").upper() != self.country.upper():
            return False
        return not self.language or language_code(language or "") == self.language.lower()


@dataclass(frozen=True, kw_only=True)
class TrainerSettings:
    refit_minutes: float = 10
    """The time between the end of one refit and the start of the next."""
    min_new: int = 500
    """The new posts that a refit waits for. A correction counts as 25."""
    corpus_size: int = 200_000
    """The most auto-labelled posts to keep: the newest, half of them of each class."""
    author_cap: int = 20
    """The most auto-labelled posts to keep from one author."""
    gate_file: Path | None = None
    """A labelled file of your own, on which a new model may not do worse. It is never learned."""
    keep_models: int = 10
    """How many bundles the store keeps, besides their bases."""
    trainer_nice: int = 10
    """How far the trainer lowers its priority, from 0 to 19, so that workers come first."""
    trainer_host: str = "127.0.0.1"
    """The address on which the trainer serves /metrics."""
    trainer_port: int = 6067
    """The port of /metrics, or 0 for any free one."""

    def __post_init__(self) -> None:
        for name in ("refit_minutes", "min_new", "corpus_size", "author_cap", "keep_models"):
            if not getattr(self, name) > 0:
                raise MoodwireError(f"--{name.replace('_', '-')} must be above zero.")
        if not 0 <= self.trainer_nice <= 19:
            raise MoodwireError(f"--trainer-nice must be from 0 to 19, not {self.trainer_nice}.")
        if not 0 <= self.trainer_port <= 65535:
            raise MoodwireError(f"--trainer-port must be from 0 to 65535, not {self.trainer_port}.")
