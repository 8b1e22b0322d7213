"""`moodwire feed`."""

import asyncio
import logging
from itertools import count
from typing import Annotated

from cyclopts import Parameter
from rich.console import Console

from moodwire.cli.local.process import interrupted_by_signals
from moodwire.cli.options import section
from moodwire.cli.sources.feeder import Feeder, FeedSettings, Sources
from moodwire.cli.sources.live import Live
from moodwire.cli.terminal import BAD_ROWS, BAD_ROWS_NAMED, tell
from moodwire.models.errors import MoodwireError
from moodwire.stream import memory
from moodwire.stream.connection import Connection
from moodwire.stream.files import FileOptions
from moodwire.stream.settings import Retention, TopicSettings
from moodwire.stream.topics import create_topics
from moodwire.stream.workspace import Workspace

log = logging.getLogger(__name__)


def feed(
    *source: Annotated[str, Parameter(allow_config=False)],
    settings: Annotated[FeedSettings, section("Sources")] = FeedSettings(),
    live: Annotated[Live, section("Sources")] = Live(),
    options: Annotated[FileOptions, section("Reading files")] = FileOptions(),
    workspace: Annotated[Workspace, section("Workspace")] = Workspace(),
    connection: Annotated[Connection, section("Servers")] = Connection(),
    topics: Annotated[TopicSettings, section("Workspace")] = TopicSettings(),
    retention: Annotated[Retention, section("Workspace")] = Retention(),
) -> int:
    """Send files or live streams to the raw topic.

    A file that was interrupted, or has grown since, goes on from where it stopped. Bad rows are
    sent too, to become dead letters. If any is noticed, it is named and the exit status is 3.

    Args:
        source: A file, `-` for standard input, `bluesky`, `mastodon`, `x` or `demo`.
    """
    if not source:
        raise MoodwireError("Name a source: a file, - for standard input, bluesky, mastodon or x.")
    sources = Sources(source, settings, options, live)
    connection = connection.located(workspace.home)
    asyncio.run(connection.check_kafka())
    create_topics(connection, workspace, topics, retention)
    memory.reuse_buffers()
    bad = count()

    def name_bad_row(fault: str) -> None:
        if next(bad) < BAD_ROWS_NAMED:
            tell(fault)

    feeder = Feeder(sources, connection, workspace, on_bad_row=name_bad_row)
    with interrupted_by_signals(), feeder, Console(stderr=True).status("Feeding") as status:
        while not feeder.done(wait=0.2):
            status.update(f"Fed {feeder.sent:,} records")
    if feeder.sent or not feeder.skipped:
        log.info("Fed %s records to %s", f"{feeder.sent:,}", workspace.topic("raw"))
    if noticed := next(bad):
        tell(f"At least {noticed:,} could not be read. `moodwire dead` will list them all.")
    if feeder.skipped:
        raise MoodwireError(" ".join(map(str, feeder.skipped)))
    return BAD_ROWS if noticed else 0
