"""A workspace: a name that owns a set of topics, a consumer group, Redis keys and a model store."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, get_args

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
    raw_topic: str | None = None
    """The topic of incoming records, if not WORKSPACE.raw."""
    scored_topic: str | None = None
    """The topic of scored posts, if not WORKSPACE.scored."""
    regions_topic: str | None = None
    """The topic of totals by region, if not WORKSPACE.regions."""
    labeled_topic: str | None = None
    """The topic of posts to learn from, if not WORKSPACE.labeled."""
    deleted_topic: str | None = None
    """The topic of deleted posts' ids, if not WORKSPACE.deleted."""
    dead_topic: str | None = None
    """The topic of dead letters, if not WORKSPACE.dead."""
    consumer_group: str | None = None
    """The workers' consumer group, and the prefix of other groups, if not moodwire-WORKSPACE."""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", self.workspace):
            raise MoodwireError(
                f"{self.workspace!r} cannot name a workspace: "
                "use up to 64 letters, digits, - and _."
            )
        topics = [self.topic(kind) for kind in get_args(Topic)]
        for topic in topics:
            if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", topic):
                raise MoodwireError(
                    f"{topic!r} cannot name a topic: use letters, digits, dots, - and _."
                )
            if topics.count(topic) > 1:
                raise MoodwireError(f"{topic!r} names two topics: each needs a name of its own.")

    def topic(self, kind: Topic) -> str:
        return getattr(self, f"{kind}_topic") or f"{self.workspace}.{kind}"

    @property
    def group(self) -> str:
        return self.consumer_group or f"moodwire-{self.workspace}"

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
