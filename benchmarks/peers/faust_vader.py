"""Faust with VADER, one event a post."""

import sys
from typing import Any

import faust

from benchmarks.peers import job
from moodwire.stream.records import Scored


def main() -> None:
    app = faust.App(
        job.NAME,
        broker=f"kafka://{job.KAFKA}",
        key_serializer="raw",
        value_serializer="raw",
        topic_allow_declare=False,
        topic_disable_leader=True,
        producer_linger=0.05,
        producer_max_batch_size=256 << 10,
    )
    scored = app.topic(job.SCORED)
    uncounted: list[Scored] = []

    @app.agent(app.topic(job.RAW))
    async def score(stream: Any) -> None:
        async for raw in stream:
            for post in job.score(raw):
                await scored.send(key=post.id.encode(), value=job.encode(post))
                uncounted.append(post)

    @app.timer(0.5)
    async def count() -> None:
        job.add_to_totals(uncounted)
        uncounted.clear()

    sys.argv[1:] = ["worker", "--without-web"]
    app.main()


if __name__ == "__main__":
    main()
