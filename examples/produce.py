"""Sends posts to Moodwire: python examples/produce.py HOST:PORT [TOPIC]"""

import json
import sys

from confluent_kafka import Producer

POSTS = [
    {"id": "order-1", "text": "Arrived a day early, love it :)", "location": "Leeds, England"},
    {"id": "order-2", "text": "Broken again. Worst kettle I have owned", "lat": 41.9, "lon": -87.7},
]

brokers, topic, *_ = [*sys.argv[1:], "tweets.raw"]
producer = Producer({"bootstrap.servers": brokers, "enable.idempotence": True})


def delivered(error, _message):
    if error:
        sys.exit(f"A post was not delivered: {error.str()}")


for post in POSTS:
    producer.produce(topic, json.dumps(post), on_delivery=delivered)
if producer.flush(60):
    sys.exit("Kafka did not answer.")
