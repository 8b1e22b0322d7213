"""`moodwire up`."""

import logging
import math
import os
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import msgspec
from cyclopts import Parameter

from moodwire.cli.extras import missing_for_training
from moodwire.cli.local.process import Child, claimed_port, interrupted_by_signals
from moodwire.cli.options import Flat, section, variables
from moodwire.cli.pipeline.display import Display
from moodwire.cli.pipeline.home import MEMORY, servers, temporary_workspace, tidied
from moodwire.cli.pipeline.observer import SAVED, Observer
from moodwire.cli.pipeline.services import is_healthy, service
from moodwire.cli.sources.demo import WATCHES
from moodwire.cli.sources.feeder import LIVE, Feeder, FeedSettings, Sources
from moodwire.cli.sources.live import Live
from moodwire.cli.terminal import safe
from moodwire.models.errors import MoodwireError
from moodwire.stream.connection import Connection
from moodwire.stream.files import FileOptions, LabelOptions
from moodwire.stream.settings import Retention, TopicSettings, TotalsSettings, WorkerSettings
from moodwire.stream.topics import create_topics
from moodwire.stream.workspace import Workspace
from moodwire.trainer.settings import Selection, TrainerSettings

POLL_SECONDS = 0.2
# The in-memory cluster keeps 5 MB of a partition, so a feed must not run further ahead than that.
MEMORY_BYTES = 4_000_000

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class UpSettings:
    until_done: bool = False
    """Once all is scored and one refit is over, print a summary as one JSON line, and stop."""
    keep: bool = False
    """After that summary, leave the servers and the page running until Ctrl-C."""
    out: Path | None = None
    """With --until-done, save scored.jsonl, totals.csv and dead.jsonl in this folder."""
    no_trainer: bool = False
    """Run no trainer, and no refit."""

    def __post_init__(self) -> None:
        if (self.keep or self.out) and not self.until_done:
            raise MoodwireError(f"--{'keep' if self.keep else 'out'} goes with --until-done.")


@dataclass(frozen=True, kw_only=True)
class AskedWorkspace(Workspace):
    workspace: Annotated[str, Parameter(show_default=False)] = ""
    """The workspace. By default `tweets`, but a temporary one for the demo and --until-done."""

    def __post_init__(self) -> None:
        self.lasting()

    def lasting(self) -> Workspace:
        return Workspace(**{name: value for name, value in vars(self).items() if value})


def up(
    *source: Annotated[str, Parameter(allow_config=False)],
    settings: Flat[UpSettings] = UpSettings(),
    feed: Annotated[FeedSettings, section("Sources")] = FeedSettings(),
    live: Annotated[Live, section("Sources")] = Live(),
    options: Annotated[FileOptions, section("Reading files")] = FileOptions(),
    asked: Annotated[AskedWorkspace, section("Workspace")] = AskedWorkspace(),
    connection: Annotated[Connection, section("Servers")] = Connection(),
    topics: Annotated[TopicSettings, section("Workspace")] = TopicSettings(),
    retention: Annotated[Retention, section("Workspace")] = Retention(),
    totals: Annotated[TotalsSettings, section("Worker")] = TotalsSettings(),
    worker: Annotated[WorkerSettings, section("Worker")] = WorkerSettings(),
    trainer: Annotated[TrainerSettings, section("Trainer")] = TrainerSettings(),
    selection: Annotated[Selection, section("Trainer")] = Selection(),
    labels: Annotated[LabelOptions, section("Trainer")] = LabelOptions(),
) -> int:
    """Run the whole pipeline on this machine, on your sources or a demo stream.

    Starts a worker, the trainer, and Kafka and Redis unless you name your own. Ctrl-C stops them
    all. Where Kafka cannot be downloaded, `--kafka memory` gives a first look and keeps nothing.

    Args:
        source: A file, `-` for standard input, `bluesky`, `mastodon`, `x` or `demo`.
    """
    sources = Sources(source or ["demo"], feed, options, live)
    _check(settings, sources)
    trains = not settings.no_trainer and _can_train()
    in_memory = connection.kafka == MEMORY
    temporary = not asked.workspace and (
        settings.until_done or in_memory or "demo" in sources.names
    )
    if not source and not worker.watches:
        worker = replace(worker, watches=WATCHES)
    finished = not settings.until_done
    try:
        with interrupted_by_signals(), ExitStack() as stack:
            enter = stack.enter_context
            workspace = enter(temporary_workspace(asked.home)) if temporary else asked.lasting()
            connection = enter(servers(connection, workspace, temporary=temporary))
            if not in_memory:
                enter(tidied(workspace, connection, temporary=temporary))
            create_topics(connection, workspace, topics, retention)
            observer = enter(Observer(connection, workspace))

            worker = replace(worker, port=enter(claimed_port(worker.host, worker.port)))
            port = enter(claimed_port(trainer.trainer_host, trainer.trainer_port))
            shared = variables(workspace, connection, topics, retention)
            learning = shared | variables(replace(trainer, trainer_port=port), selection, labels)
            children = [enter(service("worker", shared | variables(totals, worker, options)))]
            page = _announce(connection, workspace, worker, children[0], temporary=temporary)
            if trains and not settings.until_done:
                children.append(enter(service("trainer", learning)))

            title = ", ".join("Synthetic demo" if n == "demo" else n for n in sources.names)
            feeder = Feeder(
                sources,
                connection,
                workspace,
                resume=not temporary,
                finite=settings.until_done,
                lead=MEMORY_BYTES if in_memory else math.inf,
            )
            with feeder, Display(observer, title, page) as display:
                _wait(lambda: feeder.done(release=observer.caught_up), children, display)
                _wait(observer.caught_up, children, display)
                display.refresh(now=True)
                for skipped in feeder.skipped:
                    log.warning("%s", skipped)
                _warn_of_dead(observer, settings, workspace)
                if not settings.until_done:
                    log.info("All is scored. `moodwire feed` sends more, and Ctrl-C stops")
                    _wait(lambda: False, children, display)

            if settings.out:
                observer.save(settings.out)
            if trains:
                _refit(learning)
            summary = msgspec.structs.asdict(observer.summary()) | {"model": _serving(workspace)}
            print(msgspec.json.encode(summary).decode(), flush=True)
            finished = True
            if settings.keep:
                log.info("The servers and %s stay up until Ctrl-C", page)
                _wait(lambda: False, children)
            return 1 if feeder.skipped else 0
    except KeyboardInterrupt:
        if not finished:
            raise
        return 0


def _check(settings: UpSettings, sources: Sources) -> None:
    """Refuses now what would otherwise fail after all the work."""
    if settings.until_done and (endless := set(sources.names) & set(LIVE)):
        raise MoodwireError(f"{min(endless)} never ends, so it cannot go with --until-done.")
    if out := settings.out:
        out.mkdir(parents=True, exist_ok=True)
        if not os.access(out, os.W_OK):
            raise MoodwireError(f"Cannot write to {out}.")
        for name in SAVED:
            if (out / name).resolve() in (Path(source).resolve() for source in sources.names):
                raise MoodwireError(f"--out would overwrite the source {out / name}.")


def _can_train() -> bool:
    if missing := missing_for_training():
        log.warning(
            "Running with no trainer: %s is missing. The `train` extra installs it", missing
        )
    return not missing


def _announce(
    connection: Connection,
    workspace: Workspace,
    settings: WorkerSettings,
    worker: Child,
    *,
    temporary: bool,
) -> str:
    """Says where everything is, and returns the page's address once it answers."""
    log.info("Kafka: %s", ",".join(connection.brokers))
    log.info("Redis: %s", connection.redis_address)
    log.info(
        "Workspace: %s%s, with scored posts in the topic %s",
        workspace.workspace,
        " (temporary)" if temporary else "",
        workspace.topic("scored"),
    )
    log.info("Starting the worker. The first start after an install takes longer")
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    worker.wait_until(lambda: is_healthy(host, settings.port))
    return f"http://[{host}]:{settings.port}/" if ":" in host else f"http://{host}:{settings.port}/"


def _warn_of_dead(observer: Observer, settings: UpSettings, workspace: Workspace) -> None:
    if not (count := observer.summary().dead):
        return
    if settings.out:
        how = f"They are saved in {settings.out / 'dead.jsonl'}"
    elif settings.until_done and not settings.keep:
        how = "To see them all, run again with --out DIR"
    else:
        how = f"`moodwire dead --workspace {workspace.workspace}` lists them"
    first = f" The first: {dead.reason}" if (dead := observer.first_dead()) else ""
    log.warning("%s", safe(f"Dead letters, for what could not be read: {count:,}. {how}.{first}"))


def _wait(done: Callable[[], bool], children: list[Child], display: Display | None = None) -> None:
    while not done():
        for child in children:
            child.check()
        if display:
            display.refresh()
        time.sleep(POLL_SECONDS)


def _refit(settings: dict[str, str]) -> None:
    with service("trainer", settings, "--once") as trainer:
        if trainer.process.wait():
            trainer.check()


def _serving(workspace: Workspace) -> str:
    from moodwire.models.store import Store

    store = Store(workspace.store_url)
    return store.serving() or store.manifest(None).version
