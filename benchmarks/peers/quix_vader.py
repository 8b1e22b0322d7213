"""Quix Streams with VADER."""

from typing import Any

from quixstreams import Application
from quixstreams.models.serializers import Serializer
from quixstreams.sinks import BatchingSink, SinkBatch

from benchmarks.peers import job


class Json(Serializer):  # type: ignore[misc]
    def __call__(self, value: Any, ctx: Any) -> bytes:
        return job.encode(value)


class Totals(BatchingSink):  # type: ignore[misc]
    def write(self, batch: SinkBatch) -> None:
        job.add_to_totals(item.value for item in batch)


def main() -> None:
    app = Application(
        job.KAFKA,
        consumer_group=job.NAME,
        auto_offset_reset="earliest",
        commit_interval=0.5,
        producer_extra_config={"compression.type": "lz4", "linger.ms": 50},
        loglevel="WARNING",
    )
    raw = app.topic(job.RAW, value_deserializer="bytes")
    scored = app.topic(job.SCORED, key_serializer="str", value_serializer=Json())
    posts = app.dataframe(raw).apply(job.score, expand=True)
    posts.to_topic(scored, key=lambda post: post.id).sink(Totals())
    app.run()


if __name__ == "__main__":
    main()
