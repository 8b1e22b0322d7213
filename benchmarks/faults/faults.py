"""The faults. Each yields when it is over, and tidies up after the workers have recovered."""

import json
import shutil
import signal
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial

from confluent_kafka import Consumer, TopicPartition

from benchmarks.faults.audit import KEYS, RAW, SCORED
from benchmarks.faults.cluster import Failure, until
from benchmarks.faults.posts import UNREADABLE
from benchmarks.faults.stage import WORKERS, Stage
from benchmarks.faults.workers import Worker
from moodwire.cli.local.process import MOODWIRE, Child
from moodwire.models import STARTER

Fault = Callable[[Stage], Iterator[None]]

STEPS = ("fetched", "scored", "half_produced", "produced", "counted", "acknowledged", "published")


def killed(step: str, stage: Stage) -> Iterator[None]:
    _spring(stage, step, signal.SIGKILL)
    yield


def killed_rebuilding(stage: Stage) -> Iterator[None]:
    _spring(stage, "rebuilding", signal.SIGKILL, stage.redis.flushall)
    yield


def frozen(stage: Stage) -> Iterator[None]:
    """It wakes in the middle of a batch that another worker has done meanwhile."""
    worker = _spring(stage, stage.chance.choice(STEPS), signal.SIGSTOP)
    until("the group to drop a frozen worker", lambda: stage.cluster.members() < WORKERS)
    time.sleep(stage.chance.uniform(1, 4))
    worker.process.send_signal(signal.SIGCONT)
    yield
    stage.wait("it to join again", lambda: stage.cluster.members() == WORKERS)


def joining(stage: Stage) -> Iterator[None]:
    stage.workers.start()
    stage.wait("it to ask to join", stage.workers.running[-1].health)
    yield
    stage.wait("it to join", lambda: stage.cluster.members() > WORKERS)
    stage.workers.stop(stage.workers.running[0])


def leaving(stage: Stage) -> Iterator[None]:
    stage.workers.stop(stage.chance.choice(stage.workers.running))
    yield
    stage.workers.start()


def broker_restarted(stage: Stage) -> Iterator[None]:
    """By SIGTERM or by SIGKILL. With one broker, it is an outage."""
    broker = stage.chance.choice(list(stage.cluster.brokers.values()))
    broker.child.process.send_signal(stage.chance.choice([signal.SIGTERM, signal.SIGKILL]))
    broker.stop()
    time.sleep(stage.chance.choice([0, 10]))
    broker.start()
    broker.wait()
    yield
    stage.wait("the replicas", stage.cluster.in_sync)


def leader_lost(how: signal.Signals, stage: Stage) -> Iterator[None]:
    """Killed, or gone silent with its connections open. It stays away until all have recovered."""
    cluster, node = stage.cluster, stage.chance.choice([2, 3])
    broker = cluster.brokers[node]
    stage.wait("it to lead", lambda: node in cluster.leaders())
    broker.child.process.send_signal(how)
    stage.wait("new leaders", lambda: cluster.leaders().isdisjoint({node, -1}))
    yield
    if how == signal.SIGKILL:
        broker.stop()
        broker.start()
    broker.child.process.send_signal(signal.SIGCONT)
    stage.wait("the replicas", cluster.in_sync)


def partitions_added(stage: Stage) -> Iterator[None]:
    stage.feed.flowing = False
    stage.feed.flush()
    for topic in (SCORED, RAW):
        stage.cluster.add_partition(topic)
    stage.feed.follow_topic()
    stage.feed.flowing = True
    yield


def raw_recreated(stage: Stage) -> Iterator[None]:
    """A deleted topic takes its unread records with it, so the old one is first read to its end."""
    stage.settle()
    stage.cluster.recreate_raw(stage.chance.choice([4, 6]))
    stage.feed.follow_topic()
    stage.feed.flowing = True
    yield
    stage.wait("each to say so", lambda: stage.listen().count("and made again") >= WORKERS)


def offsets_reset(forward: bool, stage: Stage) -> Iterator[None]:
    """Kafka allows it only while no worker runs, so it is over when the first one is back."""
    stage.workers.stop(*stage.workers.running)
    until("the workers to leave their group", lambda: not stage.cluster.members(), 8)
    time.sleep(1)
    ends = stage.feed.probe()
    stage.cluster.reset_offsets(ends if forward else dict.fromkeys(ends, 0))
    stage.workers.start(WORKERS)
    stage.wait("one to ask to join", lambda: any(stage.workers.health()))
    yield


def aborted_transactions(stage: Stage) -> Iterator[None]:
    """They stay open among the feed's own records, and one is committed between two aborted."""
    producer = stage.feed.producer(**{"transactional.id": "drill", "socket.timeout.ms": 30_000})
    producer.init_transactions(60)
    for commits in (False, True, False):
        producer.begin_transaction()
        for partition in stage.feed.partitions:
            if commits:
                stage.feed.send(stage.posts.mixed(5), partition, producer)
            else:
                producer.produce(RAW, stage.posts.post().value, "aborted", partition)
        producer.flush(60)
        time.sleep(0.5)
        (producer.commit_transaction if commits else producer.abort_transaction)(60)
    yield


def compaction_gaps(stage: Stage) -> Iterator[None]:
    """Drafts lie before and among the records that replace them, and are gone before any read."""
    partition, drafts = stage.chance.choice(stage.feed.partitions), stage.feed.producer()
    compact = {"cleanup.policy": "compact", "segment.ms": "500", "min.cleanable.dirty.ratio": "0.0"}
    with _all_frozen(stage):
        start = stage.feed.probe()[partition]
        for _ in range(3):
            records = stage.posts.mixed(stage.chance.randint(1, 9))
            for record in records:
                drafts.produce(RAW, b'{"text": "draft"}', record.id, partition)
            drafts.flush(60)
            stage.feed.send(records, partition)
            stage.feed.flush()
        stage.cluster.configure(RAW, compact)
        until("compaction", lambda: not _holds_drafts(stage, partition, start))
        stage.cluster.configure(RAW, {"cleanup.policy": "delete", "segment.ms": "3600000"})
    yield


def expired_unread(stage: Stage) -> Iterator[None]:
    """One partition loses a single record, one a few, and one all that it holds."""
    stage.rest()
    with _all_frozen(stage):
        partitions = stage.chance.sample(stage.feed.partitions, 3)
        for partition, count in zip(partitions, (1, 7, 20), strict=True):
            places = stage.feed.send(stage.posts.mixed(20), partition)
            stage.feed.flush()
            stage.cluster.expire(partition, places[count - 1].offset + 1)
            stage.audit.expired.update(places[:count])
    stage.feed.flowing = True
    yield
    if not stage.redis.exists(KEYS + "whole-from"):
        raise Failure("Records expired unread, but no total is flagged as incomplete.")


def redis_restarted(keeps: str, stage: Stage) -> Iterator[None]:
    server = stage.redis_server
    (journal,) = server.folder.glob("appendonlydir/*.incr.aof")
    length = journal.stat().st_size
    if keeps == "most":
        stage.recover()
        time.sleep(stage.chance.uniform(0, 1))
        server.child.process.kill()
    server.stop()
    if keeps == "most":
        with journal.open("r+b") as file:
            file.truncate(length)
    elif keeps == "nothing":
        shutil.rmtree(journal.parent)
    time.sleep(stage.chance.uniform(0, 3))
    server.start()
    server.wait()
    yield
    if keeps != "all":
        _expect(stage, "Redis has lost totals")


def redis_full(stage: Stage) -> Iterator[None]:
    stage.redis.config_set("maxmemory", 1)
    running = stage.workers.running
    until("all to turn unhealthy", lambda: all(each.health() == 503 for each in running), 30)
    stage.redis.config_set("maxmemory", 0)
    yield
    _expect(stage, "maxmemory")


def connections_cut(stage: Stage) -> Iterator[None]:
    stage.proxy.cuts = ["request", "reply"] * 5
    stage.chance.shuffle(stage.proxy.cuts)
    stage.wait("the cuts", lambda: not stage.proxy.cuts)
    yield


def poison(stage: Stage) -> Iterator[None]:
    for value in UNREADABLE:
        records = [*stage.posts.mixed(3), stage.posts.unreadable(value), *stage.posts.mixed(3)]
        stage.feed.send(records, stage.chance.choice(stage.feed.partitions))
    yield
    _expect(stage, "cannot be scored")


def output_too_large(stage: Stage) -> Iterator[None]:
    """The limit falls under running workers, so it is the broker that first refuses."""
    # A broker shows a setting before it heeds it, but heeds it before it shows the next.
    for limit in ("31000", "30000"):
        stage.cluster.configure(SCORED, {"max.message.bytes": limit})
    time.sleep(2)
    for partition in stage.feed.partitions:
        stage.feed.send([stage.posts.post(), stage.posts.oversized()], partition)
    yield


def damaged_bundle(stage: Stage) -> Iterator[None]:
    """Cut short, or with a few bytes changed."""
    store, bundle = stage.home / "workspaces/tweets/models", bytearray(STARTER.read_bytes())
    at = stage.chance.randrange(len(bundle) // 2, len(bundle) * 3 // 4)
    bundle[at : stage.chance.choice([at + 8, None])] = stage.chance.randbytes(8)
    version = f"damaged-{at}"
    (store / "bundles").mkdir(parents=True, exist_ok=True)
    (store / "bundles" / f"{version}.bundle").write_bytes(bundle)
    (store / "next").write_text(json.dumps({"v": 1, "versions": [version]}))
    (store / "next").rename(store / "line.json")
    refusal = f"Cannot load model {version}"
    stage.wait("the refusals", lambda: stage.listen().count(refusal) >= WORKERS)
    yield
    (store / "line.json").unlink()


def trainer_killed(stage: Stage) -> Iterator[None]:
    stage.feed.send([stage.posts.invented() for _ in range(200)], 0)
    stage.rest()
    folder, log = stage.home / "workspaces/tweets", stage.home / "trainer.log"
    command = [*MOODWIRE, "trainer", "--once", "--min-new", "50", "--trainer-nice", "0"]
    with Child("The trainer", command, log, env=stage.env) as trainer:
        trainer.wait_until(lambda: "Refitting on" in log.read_text(), 300)
        stage.feed.flowing = True
        time.sleep(stage.chance.uniform(0.1, 0.5))
        trainer.check()
        trainer.process.kill()
    yield
    with closing(sqlite3.connect(f"file:{folder}/corpus.sqlite?mode=rw", uri=True)) as corpus:
        sound = corpus.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    if not sound or (folder / "models/line.json").exists():
        raise Failure("A killed trainer damaged its corpus, or changed the serving model.")


FAULTS: dict[str, Fault] = {
    **{f"killed_{step}": partial(killed, step) for step in STEPS},
    "leader_killed": partial(leader_lost, signal.SIGKILL),
    "leader_frozen": partial(leader_lost, signal.SIGSTOP),
    "offsets_rewound": partial(offsets_reset, False),
    "offsets_advanced": partial(offsets_reset, True),
    "redis_restarted": partial(redis_restarted, "all"),
    "redis_lost_a_second": partial(redis_restarted, "most"),
    "redis_empty": partial(redis_restarted, "nothing"),
    **{
        fault.__name__: fault
        for fault in (
            *(killed_rebuilding, frozen, joining, leaving, broker_restarted),
            *(partitions_added, raw_recreated, aborted_transactions, compaction_gaps),
            *(expired_unread, redis_full, connections_cut, poison, output_too_large),
            *(damaged_bundle, trainer_killed),
        )
    },
}


def _spring(
    stage: Stage, step: str, how: signal.Signals, bait: Callable[[], object] = lambda: None
) -> Worker:
    """Sets a trap, and waits for the worker to walk into it."""
    worker = stage.chance.choice(stage.workers.running)
    worker.trap.with_suffix(".new").write_text(f"{step} {how.name}")
    worker.trap.with_suffix(".new").rename(worker.trap)
    bait()
    until(f"a worker to reach the step {step}", worker.halted)
    if worker.trap.exists():
        raise Failure(f"A worker ended before the step {step}.")
    return worker


@contextmanager
def _all_frozen(stage: Stage) -> Iterator[None]:
    stage.workers.signal(signal.SIGSTOP)
    time.sleep(1)  # The brokers answer the fetches that are still open.
    yield
    stage.workers.signal(signal.SIGCONT)


def _holds_drafts(stage: Stage, partition: int, start: int) -> bool:
    options = stage.cluster.options | {"group.id": "audit", "enable.auto.commit": False}
    with closing(Consumer(options)) as consumer:
        consumer.assign([TopicPartition(RAW, partition, start)])
        values = [message.value() for message in consumer.consume(1000, 1)]
    return not values or b'{"text": "draft"}' in values


def _expect(stage: Stage, report: str) -> None:
    if report not in stage.listen():
        raise Failure(f"No worker reported {report!r}.")
