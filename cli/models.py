"""`moodwire models`: the model store."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import App, Parameter

from moodwire.cli.options import Flat
from moodwire.cli.report import print_figures, print_json, print_line, print_table
from moodwire.models import load
from moodwire.stream.workspace import Workspace
from moodwire.trainer.verdict import Verdict

if TYPE_CHECKING:
    from moodwire.models.store import Store

Version = Annotated[str | None, Parameter(allow_config=False)]

models = App(name="models", help="List, show and choose the models of a workspace.")


@models.command(name="list")
def list_models(*, json: bool = False, workspace: Flat[Workspace] = Workspace()) -> None:
    """List the stored models, newest first, and the verdict on the last refit.

    If that one was skipped, the last verdict on a real attempt is shown before it.

    Parameters
    ----------
    json
        Print one JSON object instead of a table.
    """
    store = _store(workspace)
    starter, pinned, last = store.manifest(None), store.pinned(), store.last_refit()
    manifests, serving = [*store.history(), starter], store.serving() or starter.version
    attempt = store.last_refit(attempted=True)
    if json:
        refits = {"last_refit": last, "last_attempt": attempt}
        print_json({"serving": serving, "pinned": pinned, "models": manifests, **refits})
        return
    print_line(f"The workspace {workspace.workspace} serves {serving}{', pinned' * pinned}.")
    print_table(
        ["", "Version", "Created, UTC", "Posts", "From"],
        [
            [
                "*" if each.version == serving else "",
                each.version,
                f"{each.created:%Y-%m-%d %H:%M}",
                f"{each.posts:,}",
                "(the starter)" if each is starter else each.parent or "nothing",
            ]
            for each in manifests
        ],
    )
    for stored in filter(None, [attempt, last if last != attempt else None]):
        verdict = Verdict.of(stored)
        print()
        print_line(f"Refit of {verdict.time:%Y-%m-%d %H:%M}: {verdict.outcome}. {verdict.reason}")
        print_figures(verdict.figures)


@models.command
def show(
    version: Version = None, /, *, json: bool = False, workspace: Flat[Workspace] = Workspace()
) -> None:
    """Show a model's manifest, with the figures of its gate.

    Parameters
    ----------
    version
        A version, or `starter`. By default, the one that serves.
    json
        Print the manifest as JSON.
    """
    store = _store(workspace)
    manifest = store.manifest(_stored_name(store, version))
    if json:
        print_json(manifest)
        return
    weights = ", ".join(f"{name} {weight:.1f}" for name, weight in manifest.vote.weights.items())
    print_line(f"Version  {manifest.version}")
    print_line(
        f"Created  {manifest.created:%Y-%m-%d %H:%M} UTC, from {manifest.parent or 'nothing'}"
    )
    print_line(f"Size     {manifest.posts:,} posts, {manifest.words:,} words")
    print_line(f"Vote     {weights}")
    if manifest.gate:
        verdict = Verdict.of(manifest.gate)
        print_line(f"Gate     {verdict.reason}")
        print_figures(verdict.figures)


@models.command
def use(
    version: Version = None, /, *, no_pin: bool = False, workspace: Flat[Workspace] = Workspace()
) -> None:
    """Serve a model, and pin it so that the trainer leaves it in place.

    Parameters
    ----------
    version
        A version, `starter`, or a bundle file. By default, the one that serves.
    no_pin
        Release any pin, so that the trainer goes on from this model.
    """
    store = _store(workspace)
    if version and (version.endswith(".bundle") or Path(version).is_file()):
        bundle = load(version)
        store.add(bundle)
        chosen: str | None = bundle.version
    else:
        chosen = _stored_name(store, version)
    store.use(chosen, pin=not no_pin)
    _tell(store, workspace)


@models.command
def rollback(*, workspace: Flat[Workspace] = Workspace()) -> None:
    """Serve the model that served before this one."""
    store = _store(workspace)
    store.rollback()
    _tell(store, workspace)


def _store(workspace: Workspace) -> "Store":
    from moodwire.models.store import Store

    return Store(workspace.store_url)


def _stored_name(store: "Store", version: str | None) -> str | None:
    if version is None:
        return store.serving()
    return None if version in ("starter", store.manifest(None).version) else version


def _tell(store: "Store", workspace: Workspace) -> None:
    then = "It is pinned until `moodwire models use --no-pin`." if store.pinned() else ""
    serving = store.serving() or "the starter"
    print_line(f"The workspace {workspace.workspace} serves {serving}. {then}".strip())
