"""Drives real workers, and audits them with plain clients, apart from the product's own code."""

import json
import random
import time
import urllib.error
import urllib.request
from collections import defaultdict
from contextlib import closing
from datetime import UTC, datetime

import pytest
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, Producer, TopicPartition

from moodwire.cli.local.process import free_ports
from moodwire.stream.settings import TopicSettings
from moodwire.stream.topics import create_topics

PARTITIONS = 3
NOON = 1_562_155_200
TEXTS = [
    "what a lovely morning :)",
    "this is awful, my train is late again :(",
    "the meeting is at ten",
    "Acme fixed my phone, great service",
    "qué día tan bonito 😍",
    "",
]
PROFILES = ["Austin, TX", "London, England", "Paris, France", "Toronto, Canada", "the moon", None]
LABELS = ["negative", "neutral", "positive", "unknown"]
SPANS = {"minute": 60, "hour": 3600, "day": 86400}


def tweet(number, at=None, text=None):
    chance = random.Random(number)
    moment = datetime.fromtimestamp(at or NOON - 100 + chance.randrange(300), UTC)
    record = {
        "id_str": str(number),
        "created_at": moment.strftime("%a %b %d %H:%M:%S +0000 %Y"),
        "text": chance.choice(TEXTS) if text is None else text,
        "lang": chance.choice(["en", "es", "und"]),
        "user": {"id_str": f"author{number % 50}", "location": chance.choice(PROFILES)},
    }
    if text is None and chance.random() < 0.3:
        record["retweeted_status"] = {"id_str": f"0{number}", "text": record["text"]}
    return json.dumps(record).encode()


class Pipeline:
    tweet = staticmethod(tweet)

    def __init__(self, servers, workspace, moodwire, eventually):
        self.servers, self.workspace = servers, workspace
        self.moodwire, self.eventually = moodwire, eventually
        self.redis = servers.redis_client(decode_responses=True)
        self.prefix = workspace.key("v1:")
        self.kafka = servers.confluent_options() | {"log_level": 0}
        workspace.home.mkdir(exist_ok=True)

    def create_topics(self):
        create_topics(self.servers, self.workspace, TopicSettings(partitions=PARTITIONS))

    def start(self, *arguments, patch=None):
        (port,) = free_ports(1)
        log = self.workspace.home / f"worker-{port}.log"
        worker = self.moodwire.start("worker", "--port", port, *arguments, log=log, patch=patch)
        worker.url = f"http://127.0.0.1:{port}"
        worker.get = lambda path, **headers: get(worker.url + path, headers)
        worker.metric = lambda name: metric(worker.get("/metrics")[1], name)
        return worker

    def producer(self, **options):
        settings = {name.replace("_", "."): value for name, value in options.items()}
        return Producer(
            self.kafka | {"message.max.bytes": 9 << 20, "enable.idempotence": True} | settings
        )

    def send(self, records, producer=None, partition=None):
        producer = self.producer() if producer is None else producer
        for number, record in enumerate(records):
            where = number % PARTITIONS if partition is None else partition
            producer.produce(self.workspace.topic("raw"), record, partition=where)
        assert producer.flush(60) == 0

    def send_tweets(self, start, stop, **options):
        self.send(map(tweet, range(start, stop)), **options)

    def count(self, name="scored"):
        return int(self.redis.hget(self.prefix + "summary", name) or 0)

    def empty_redis(self):
        script = "for _, key in ipairs(redis.call('KEYS', ARGV[1])) do redis.call('DEL', key) end"
        self.redis.eval(script, 0, self.prefix + "*")

    def wait_for(self, probe, *workers):
        """Fails at once, with its log, if a worker ends."""

        def alive_and_true():
            for worker in workers:
                assert worker.process.poll() is None, worker.log.read_text()
            return probe()

        return self.eventually(alive_and_true)

    def settle(self, posts, *workers):
        self.wait_for(lambda: self.count() >= posts, *workers)
        self.wait_for(lambda: not self.redis.exists(self.prefix + "dirty"), *workers)

    def messages(self, kind):
        topic, found = self.workspace.topic(kind), []
        options = {"group.id": "audit", "enable.partition.eof": True, "fetch.wait.max.ms": 10}
        with closing(Consumer(self.kafka | options | {"enable.auto.commit": False})) as consumer:
            unfinished = set(consumer.list_topics(topic, 60).topics[topic].partitions)
            consumer.assign([TopicPartition(topic, p, OFFSET_BEGINNING) for p in unfinished])
            deadline = time.monotonic() + 120
            while unfinished:
                assert time.monotonic() < deadline
                for message in consumer.consume(5000, 0.05):
                    if message.error():
                        assert message.error().code() == KafkaError._PARTITION_EOF
                        unfinished.discard(message.partition())
                    else:
                        found.append(message)
        return found

    def read(self, kind):
        return [json.loads(message.value()) for message in self.messages(kind)]

    def totals(self, span):
        return {
            (int(name.rpartition(":")[2]), series): json.loads(cell)[:12]
            for name in self.redis.scan_iter(f"{self.prefix}{span}:*", 1000)
            for series, cell in self.redis.hgetall(name).items()
        }

    def assert_exact(self, ids):
        """Each id is scored, and Redis and the regions topic equal a recount by origin."""
        posts = {tuple(post["origin"].values()): post for post in self.read("scored")}.values()
        assert sorted(int(post["id"]) for post in posts) == sorted(ids)
        assert self.count() == len(posts)
        for span, seconds in SPANS.items():
            assert self.totals(span) == recount(posts, seconds)
        latest = {}
        for total in sorted(self.read("regions"), key=lambda total: total["revision"]):
            start = int(datetime.fromisoformat(total["start"]).timestamp())
            numbers = [*total["originals"].values(), *total["reposts"].values()]
            latest[start, f"{total['region']}||"] = numbers
        assert latest == {
            (start, series): numbers
            for (start, series), numbers in self.totals("minute").items()
            if series.endswith("||") and series != "||"
        }


def recount(posts, seconds):
    totals = defaultdict(lambda: [0] * 12)
    for post in posts:
        region = post["region"] or {"country": "unplaced", "state": None}
        series = ["||", f"|{post['lang'] or 'und'}|", f"{region['country']}||"]
        series += [f"{region['state']}||"] if region["state"] else []
        for watch in post["watches"]:
            series += [f"||{watch}", f"{region['country']}||{watch}"]
        start = int(datetime.fromisoformat(post["time"]).timestamp()) // seconds * seconds
        half, score = 6 * post["repost"], post["score"] or 0
        for name in series:
            totals[start, name][half + LABELS.index(post["label"])] += 1
            totals[start, name][half + 4] += round(score * 10_000)
            totals[start, name][half + 5] += round(score * score * 10_000)
    return totals


def get(url, headers):
    try:
        with urllib.request.urlopen(urllib.request.Request(url, headers=headers)) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()
    except OSError:
        return None, ""


def metric(text, name):
    """The sum of the samples whose line starts with `name`."""
    return sum(float(line.split()[-1]) for line in text.splitlines() if line.startswith(name))


@pytest.fixture
def pipeline(servers, workspace, moodwire, eventually):
    pipeline = Pipeline(servers, workspace, moodwire, eventually)
    yield pipeline
    pipeline.redis.close()
