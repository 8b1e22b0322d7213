import json
import re
import signal
import urllib.request

import msgspec
import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, ConfigResource

from moodwire.models.store import Store
from moodwire.stream.records import Deleted, Labeled
from moodwire.stream.settings import Retention
from moodwire.stream.topics import create_topics
from moodwire.trainer.service import Trainer
from moodwire.trainer.settings import Selection, TrainerSettings


@pytest.fixture
def send(servers, workspace):
    create_topics(servers, workspace)
    producer = Producer(servers.confluent_options())

    def produce(kind, records):
        for record in records:
            value = record if isinstance(record, bytes) else msgspec.json.encode(record)
            producer.produce(workspace.topic(kind), value)
        assert producer.flush(60) == 0

    return produce


@pytest.fixture
def once(servers, workspace):
    return lambda: Trainer(workspace, servers, TrainerSettings(), Selection(), Retention()).once()


def labeled(posts, **fields):
    return [
        Labeled(id=post.text, text=post.text, label=post.label, by="auto", **fields)
        for post in posts
    ]


def test_slang_is_learned_from_the_stream(moodwire, workspace, write, starter, tmp_path):
    texts = [post.text for post in write.slang() + write.honest(300)]
    texts += [
        text for mood in ("negative", "neutral", "positive") for text in write.texts(mood, 400)
    ]
    file = tmp_path / "posts.jsonl"
    file.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    done = moodwire.run(
        "up", file, "--until-done", "--port", "0", timeout=900, MOODWIRE_TRAINER_NICE="0"
    )
    assert done.returncode == 0, done.stderr

    store = Store(workspace.store_url)
    assert json.loads(done.stdout)["model"] == store.serving(), store.last_refit()
    assert store.manifest(store.serving()).gate["outcome"] == "promoted"
    sentences = ["my new phone is really zorbly", "what a grexish afternoon"]
    scored = moodwire.run("score", *(f"--text={text}" for text in sentences)).stdout.splitlines()
    assert [json.loads(line)["label"] for line in scored] == ["positive", "negative"]
    serving, facts = store.load_serving(), write.texts("neutral", 300)
    assert "zorbly" in serving.vocabulary.words()
    before, after = ([s.label for s in b.score(facts)].count("neutral") for b in (starter, serving))
    assert after == pytest.approx(before, abs=30)


def test_one_authors_flood_changes_nothing_and_is_named(send, once, workspace, write):
    send("labeled", labeled(write.slang(), author="loud"))
    verdict = once()
    assert (verdict.outcome, Store(workspace.store_url).serving()) == ("skipped", None)
    assert "780 posts were left out, past the cap of 20 an author" in verdict.reason


def test_a_restart_reads_on_past_bad_records_and_deletions(send, once, write, caplog):
    posts = labeled(write.honest(10))
    send(
        "labeled", [*posts[:12], b"\xff not json", b'{"text": "x", "label": "glad", "by": "human"}']
    )
    assert "12 posts' worth" in once().reason
    assert "Unreadable records skipped: 2" in caplog.text
    caplog.clear()
    send("deleted", [Deleted(id=posts[0].id), Deleted(id=posts[-1].id)])
    send("labeled", posts[12:])
    assert "18 posts' worth" in once().reason
    assert "Unreadable" not in caplog.text


def test_the_service_takes_corrections_and_shows_its_verdicts(
    moodwire, send, write, eventually, tmp_path
):
    file, log = tmp_path / "corrections.csv", tmp_path / "trainer.log"
    file.write_text("text,label\nthe bus is here,neutral\n")
    assert json.loads(moodwire.run("correct", file).stdout) == {"sent": 1}
    flipped = write.posts("positive", 300, "negative") + write.posts("negative", 300, "positive")
    send("labeled", labeled(flipped))
    flags = ("--refit-minutes", "0.01", "--trainer-port", "0", "--trainer-nice", "0")
    trainer = moodwire.start("trainer", *flags, log=log)
    eventually(lambda: "Refit skipped" in log.read_text(), 300)
    assert "Refit rejected. The new labels look flipped" in log.read_text()
    with urllib.request.urlopen(re.search(r"http://\S+/metrics", log.read_text())[0]) as reply:
        metrics = reply.read().decode()
    assert re.search(r'moodwire_refits_total\{outcome="rejected".*\} 1\.0', metrics)
    assert re.search(r'moodwire_corpus_posts\{by="human",label="neutral".*\} 1\.0', metrics)
    trainer.process.send_signal(signal.SIGTERM)
    assert trainer.process.wait(60) == 0


def test_corrections_that_come_first_make_the_topics_as_the_settings_say(
    moodwire, servers, workspace, tmp_path
):
    (file := tmp_path / "corrections.csv").write_text("text,label\nthe bus is here,neutral\n")
    assert moodwire.run("correct", file, "--text-hours", 2, "--partitions", 4).returncode == 0
    admin = AdminClient(servers.confluent_options())
    [config] = admin.describe_configs(
        [ConfigResource("topic", workspace.topic("labeled"))]
    ).values()
    assert config.result()["retention.ms"].value == "7200000"
    raw = workspace.topic("raw")
    assert len(admin.list_topics(raw, 30).topics[raw].partitions) == 4
