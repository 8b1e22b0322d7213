"""Prints scored posts until Ctrl-C: python examples/consume.py HOST:PORT [TOPIC]"""

import json
import sys
from contextlib import closing, suppress

from confluent_kafka import Consumer

brokers, topic, *_ = [*sys.argv[1:], "tweets.scored"]
settings = {"bootstrap.servers": brokers, "group.id": "example", "auto.offset.reset": "earliest"}

with closing(Consumer(settings)) as consumer, suppress(KeyboardInterrupt):
    consumer.subscribe([topic])
    while True:
        if (message := consumer.poll(1)) is None:
            continue
        if message.error():
            sys.exit(message.error().str())
        # After a worker's crash a post may come twice. Both copies have the same post["origin"].
        post = json.loads(message.value())
        country = post["region"] and post["region"]["country"]
        # repr() keeps a post's control characters away from the terminal.
        print(post["label"], post["score"], country, repr(post["text"]), flush=True)
