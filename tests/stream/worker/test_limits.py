"""A worker stops rather than idle or go wrong, and stays within its memory and its machine."""

import re
import sys
import urllib.error
import urllib.request
from pathlib import Path

import psutil
import pytest
from confluent_kafka.admin import AdminClient

from moodwire.cli.local.servers import Redis
from moodwire.stream.payloads import Fields
from moodwire.stream.settings import Retention, TopicSettings, TotalsSettings, WorkerSettings
from moodwire.stream.topics import Topics
from moodwire.stream.worker import Setup, Worker

HANGING = """
import threading
from moodwire.stream import scorer, worker
scorer.Scorer.run = lambda *_: threading.Event().wait()
worker.SILENT_SECONDS = worker.SESSION_SECONDS = 4
"""


def last_words(worker):
    assert worker.process.wait(120) == 1
    return worker.log.read_text().splitlines()[-1]


def test_a_worker_whose_batch_hangs_turns_unhealthy_and_exits(pipeline):
    hung = pipeline.start("--patience=10", patch=HANGING)
    pipeline.wait_for(lambda: hung.get("/health")[0] == 200, hung)
    pipeline.send_tweets(0, 3)
    pipeline.wait_for(lambda: hung.get("/health")[0] == 503, hung)
    assert "has not moved" not in hung.log.read_text()
    assert "A partition has not moved" in last_words(hung)


def test_a_redis_that_would_evict_totals_is_refused(pipeline, tmp_path):
    evicting = ["--maxmemory", "1gb", "--maxmemory-policy", "volatile-lru"]
    with Redis(tmp_path / "redis", arguments=evicting) as server:
        server.wait()
        assert "noeviction" in last_words(pipeline.start("--redis", server.address))


def test_a_raw_topic_that_ends_before_its_mark_stops_the_worker(pipeline):
    """As after a power cut at the only broker. New records there would be taken for counted."""
    pipeline.create_topics()
    incarnation = Topics(pipeline.servers, pipeline.workspace).incarnation()
    pipeline.redis.hset(f"{pipeline.prefix}marks:{incarnation}", "0", 50)
    pipeline.send_tweets(0, 10, partition=0)
    assert "ends at offset 10, but is counted up to 50" in last_words(pipeline.start())


def test_posts_that_the_scored_topic_has_lost_are_reported_by_a_rebuild(pipeline):
    pipeline.create_topics()
    pipeline.send_tweets(0, 90)
    worker = pipeline.start()
    pipeline.settle(90, worker)
    admin, scored = AdminClient(pipeline.kafka), pipeline.workspace.topic("scored")
    admin.delete_topics([scored])[scored].result()
    pipeline.eventually(lambda: scored not in admin.list_topics().topics)
    pipeline.create_topics()
    pipeline.redis.delete(*pipeline.redis.keys(pipeline.prefix + "*"))
    pipeline.wait_for(lambda: "at least 90 are missing" in worker.log.read_text(), worker)
    assert pipeline.redis.exists(pipeline.prefix + "whole-from")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_stays_bounded_under_a_backlog_that_compresses_well(pipeline):
    def peak_mb():
        status = Path(f"/proc/{worker.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) // 1024

    pipeline.create_topics()
    pipeline.send_tweets(0, 3)
    worker = pipeline.start()
    pipeline.settle(3, worker)
    before, producer = peak_mb(), pipeline.producer(compression_type="zstd", transactional_id="big")
    # In one transaction, so that all 800 MB become readable at once.
    producer.init_transactions(60)
    producer.begin_transaction()
    for _ in range(8):
        pipeline.send([b'{"limit": 3}'.ljust(1 << 20)] * 100, producer)
    producer.commit_transaction(60)
    pipeline.wait_for(lambda: pipeline.count("ignored") == 800, worker)
    assert peak_mb() - before < 150


def test_by_default_no_server_or_service_listens_beyond_loopback(pipeline, tmp_path):
    worker = pipeline.start()
    pipeline.wait_for(lambda: worker.get("/health")[0] == 200, worker)
    trainer = pipeline.moodwire.start("trainer", "--trainer-port=0", log=tmp_path / "trainer.log")
    trainer.wait_until(lambda: "metrics" in trainer.log.read_text())
    ports = [int(at.rpartition(":")[2]) for at in (pipeline.servers.kafka, pipeline.servers.redis)]
    listeners = {
        process.pid: [link.laddr for link in process.net_connections("inet") if not link.raddr]
        for process in psutil.Process().children()
        if process.status() != psutil.STATUS_ZOMBIE
    }
    servers = [pid for pid, all_of in listeners.items() if {at.port for at in all_of} & set(ports)]
    assert len(servers) == 2
    for pid in (*servers, worker.process.pid, trainer.process.pid):
        assert {at.ip for at in listeners[pid] if at.port} == {"127.0.0.1"}


def test_the_web_server_changes_no_state(pipeline):
    def state():
        redis = pipeline.servers.redis_client()
        names = set(redis.keys(pipeline.prefix + "*")) - {f"{pipeline.prefix}publishing".encode()}
        files = {path: path.stat().st_mtime_ns for path in pipeline.workspace.folder.rglob("*")}
        sent = [len(pipeline.messages(kind)) for kind in ("raw", "scored", "labeled", "dead")]
        hashes = {name: redis.hgetall(name) for name in names if redis.type(name) == b"hash"}
        return {name: redis.dump(name) for name in names} | hashes, files, sent

    pipeline.create_topics()
    pipeline.send_tweets(0, 90)
    worker = pipeline.start()
    pipeline.settle(90, worker)
    defaults = {"topics": TopicSettings(), "retention": Retention(), "totals": TotalsSettings()}
    setup = Setup(
        workspace=pipeline.workspace,
        connection=pipeline.servers,
        fields=Fields(),
        worker=WorkerSettings(),
        **defaults,
    )
    routes = Worker(setup)._routes(pipeline.servers.async_redis_client())
    assert {route.method for route in routes} == {"GET"}

    before = state()
    for route in routes:
        path = route.path.format(name="app.js") + "?text=good" * route.path.endswith("try")
        assert worker.get(path)[0] == 200, path
        for method in ("POST", "PUT", "PATCH", "DELETE"):
            with pytest.raises(urllib.error.HTTPError, match="405"):
                urllib.request.urlopen(urllib.request.Request(worker.url + path, method=method))
    assert state() == before
