"""Which bundle a command without servers uses."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from moodwire.models import load
from moodwire.stream.workspace import Workspace

if TYPE_CHECKING:
    from moodwire.models.bundle import Bundle


@dataclass(frozen=True, kw_only=True)
class ModelChoice:
    model: Path | None = None
    """A bundle file to use, in place of the starter."""
    workspace: str | None = None
    """Use the bundle that this workspace serves, in place of the starter."""
    home: Path | None = None
    """The folder for local state, which holds the workspace's models."""
    store: str | None = None
    """A folder or fsspec URL that holds model stores, if not the one under the home folder."""

    def load(self) -> "Bundle":
        if self.model or not self.workspace:
            return load(self.model)
        from moodwire.models.store import Store

        return Store(self.store_url()).load_serving()

    def store_url(self) -> str:
        """Where the workspace keeps its models."""
        default = Workspace()
        return Workspace(
            workspace=self.workspace or default.workspace,
            home=self.home or default.home,
            store=self.store,
        ).store_url
