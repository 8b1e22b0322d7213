"""A workspace: a name that owns a set of topics, a consumer group, Redis keys and a model store."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import platformdirs

from moodwire.models.errors import MoodwireError

Topic = Literal["raw", "scored", "regions", "labeled", "deleted", "dead"]


@dataclass(frozen=True, kw_only=True)
class Workspace:
    workspace: str = "tweets"
    """The name that prefixes topics, the consumer group and Redis keys."""
    home: Path = field(default_factory=lambda: platformdirs.user_data_path("moodwire"))
    """The folder for local state: server data, models and the trainer's corpus."""
    store: str | None = None
    """A folder or fsspec URL that holds model stores, if not the one under the home folder."""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", self.workspace):
            raise MoodwireError(
                f"{self.workspace!r} cannot name a workspace: use up to 64 letters, digits, - and _."
            )

    def topic(self, kind: Topic) -> str:
        return f"{self.workspace}.{kind}"

    @property
    def group(self) -> str:
        return f"moodwire-{self.workspace}"

    def key(self, name: str) -> str:
        """A Redis key. The braces keep a workspace's keys in one hash slot."""
        return f"moodwire:{{{self.workspace}}}:{name}"

    @property
    def folder(self) -> Path:
        return self.home / "workspaces" / self.workspace

    @property
    def store_url(self) -> str:
        if self.store:
            return f"{self.store.rstrip('/')}/{self.workspace}"
        return str(self.folder / "models")
