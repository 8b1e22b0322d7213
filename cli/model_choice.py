"""Which bundle a command without servers uses."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from moodwire.models import load
from moodwire.models.errors import MoodwireError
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

    def load(self, *, may_be_new: bool = False) -> "Bundle":
        """A workspace with no trace is refused, or a slip in its name would use the starter."""
        if self.model or not self.workspace:
            return load(self.model)
        from moodwire.models.store import Store

        workspace = self.located()
        store = Store(workspace.store_url)
        if not (may_be_new or workspace.folder.exists() or store.serving() or store.history()):
            raise MoodwireError(
                f"The workspace {self.workspace} has no models here. Check its name, --home and "
                "--store, or leave --workspace out to use the starter."
            )
        return store.load_serving()

    def located(self) -> Workspace:
        default = Workspace()
        return Workspace(
            workspace=self.workspace or default.workspace,
            home=self.home or default.home,
            store=self.store,
        )
