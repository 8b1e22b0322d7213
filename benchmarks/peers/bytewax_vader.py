"""Bytewax with VADER."""

from typing import Any

from bytewax import operators as op
from bytewax.connectors.kafka import KafkaSink, KafkaSinkMessage, KafkaSource
from bytewax.dataflow import Dataflow
from bytewax.run import cli_main

from benchmarks.peers import job


def score_batch(messages: list[Any]) -> list[Any]:
    posts = [post for message in messages for post in job.score(message.value)]
    if posts:
        job.add_to_totals(posts)
    return [KafkaSinkMessage(post.id.encode(), job.encode(post)) for post in posts]


def main() -> None:
    flow = Dataflow("vader")
    raw = op.input("raw", flow, KafkaSource([job.KAFKA], [job.RAW], batch_size=2000))
    sink = KafkaSink([job.KAFKA], job.SCORED, {"compression.type": "lz4", "linger.ms": "50"})
    op.output("scored", op.flat_map_batch("score", raw, score_batch), sink)
    cli_main(flow)


if __name__ == "__main__":
    main()
