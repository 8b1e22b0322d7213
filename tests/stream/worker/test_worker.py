"""What a running worker writes and serves."""

import base64
import csv
import io
import json
import random
import signal
import socket
import time
from collections import Counter
from pathlib import Path

import jsonschema
import msgspec
import pytest
from aiokafka.partitioner import murmur2
from confluent_kafka.admin import AdminClient, NewTopic

from moodwire.models import load
from moodwire.models.bundle import Bundle
from moodwire.models.store import Store
from moodwire.stream.driver.consumer import FETCH_BYTES, PARTITION_FETCH_BYTES

SCHEMAS = Path(__file__).parents[3] / "docs" / "schemas"
BAD = {
    b'{"text": "cut': "invalid_json",
    b'{"text": "\xff\xfe"}': "invalid_utf8",
    b'{"text": ["a list"]}': "wrong_type",
    b'{"id": "7"}': "missing_text",
    b'{"text": "%s"}' % (b"x" * (8 << 20)): "too_large",
}


def fits_schema(pipeline, kind):
    schema = json.loads((SCHEMAS / f"{kind}.json").read_text())
    jsonschema.Draft202012Validator.check_schema(schema)
    validator, records = jsonschema.Draft202012Validator(schema), pipeline.read(kind)
    assert records
    for record in records:
        validator.validate(record)
        assert record.keys() <= schema["properties"].keys()
    return records


def test_every_topic_gets_what_its_schema_promises_and_bad_input_stops_nothing(pipeline):
    pipeline.create_topics()
    others = [b'{"delete": {"status": {"id_str": "5"}}}', b'{"limit": {"track": 3}}', None]
    pipeline.send([*BAD, *others, b'{"text": ""}'], partition=0)
    pipeline.send_tweets(0, 300)
    worker = pipeline.start()
    pipeline.settle(301, worker)

    dead = fits_schema(pipeline, "dead")
    assert [(d["origin"]["offset"], d["cause"]) for d in dead] == list(enumerate(BAD.values()))
    for letter, record in zip(dead, BAD, strict=True):
        assert (base64.b64decode(letter["raw"]), letter["size"]) == (record[:65536], len(record))
    assert fits_schema(pipeline, "deleted") == [{"v": 1, "id": "5"}]
    fits_schema(pipeline, "regions")
    scored = {post["id"]: post for post in fits_schema(pipeline, "scored")}
    assert (scored["0-8-0"]["label"], scored["0-8-0"]["score"]) == ("unknown", None)
    assert "Austin" not in json.dumps(scored)
    for message in pipeline.messages("scored"):
        assert message.key().decode() == json.loads(message.value())["id"]
        assert message.partition() == (murmur2(message.key()) & 0x7FFFFFFF) % 3

    labeled = fits_schema(pipeline, "labeled")
    assert any(post["auto_label"] and post["repost"] for post in scored.values())
    assert {post["id"]: post["label"] for post in labeled} == {
        post["id"]: post["auto_label"]
        for post in scored.values()
        if post["auto_label"] and not post["repost"]
    }
    authors = {(int(post["id"]) % 50, post["author"]) for post in labeled}
    assert len(authors) == len({n for n, _ in authors}) == len({hashed for _, hashed in authors})
    assert not any("author" in hashed for _, hashed in authors)

    counts = {"read": 309, "scored": 301, "deleted": 1, "ignored": 2, "dead": 5}
    assert {name: pipeline.count(name) for name in counts} == counts
    assert pipeline.count("labeled") == len(labeled)
    assert worker.metric("moodwire_records_total") == 309
    assert worker.metric("moodwire_latency_seconds_count") == 309
    assert worker.metric('moodwire_dead_letters_total{cause="invalid_utf8"') == 1


def test_totals_are_served_as_json_csv_and_gauges_and_watches_are_reloaded(pipeline, tmp_path):
    watches = tmp_path / "watches.toml"
    watches.write_text('[Acme]\nmatch = ["acme"]\n')
    worker = pipeline.start("--watches", watches, "--partitions", 3)
    pipeline.wait_for(lambda: worker.get("/health")[0] == 200, worker)
    recently = int(time.time()) - 70
    pipeline.send(pipeline.tweet(number, at=recently) for number in range(300))
    pipeline.settle(300, worker)
    pipeline.assert_exact(range(300))
    originals = [post for post in pipeline.read("scored") if not post["repost"]]

    acme = [post for post in originals if post["watches"] == ["Acme"]]
    rows = json.loads(worker.get("/totals?span=minute&watch=Acme&region=*")[1])["totals"]
    assert {row["region"]: row["posts"] for row in rows if row["posts"]} == Counter(
        post["region"]["country"] if post["region"] else "unplaced" for post in acme
    )
    scores = [post["score"] for post in originals if post["score"] is not None]
    (world,) = csv.DictReader(io.StringIO(worker.get("/totals.csv?span=day")[1]))
    assert float(world["mean"]) == pytest.approx(sum(scores) / len(scores), abs=1e-4)
    assert json.loads(worker.get("/totals?until=2020-01-01")[1])["totals"] == []
    for spelt, plain in (("lang=EN-gb", "lang=en"), ("region=Unplaced", "region=unplaced")):
        found, wanted = (
            json.loads(worker.get(f"/totals?{q}")[1])["totals"] for q in (spelt, plain)
        )
        assert found == wanted != []
    for wrong in ("span=week", "since=noon", "regoin=US", "lang=en&region=US"):
        assert worker.get(f"/totals?{wrong}")[0] == 400
    assert worker.get("/totals", Host="elsewhere.example")[0] == 403

    for window in ("5m", "1h"):
        labels = f'{{workspace="{pipeline.workspace.workspace}",window="{window}",level="world"'
        labels += ',region="world",lang="",watch=""}'
        assert worker.metric(f"moodwire_mood_posts{labels}") == len(scores)
        assert worker.metric(f"moodwire_mood_score_sum{labels}") == pytest.approx(sum(scores))
    assert 0 < worker.metric("moodwire_drift_agreed") <= worker.metric("moodwire_drift_auto")

    watches.write_text('[Trains]\nmatch = ["train"]\n')

    def new_watch_counts():
        pipeline.send([pipeline.tweet(300, text="my train is late")])
        return json.loads(worker.get("/totals?watch=Trains")[1])["totals"]

    pipeline.wait_for(new_watch_counts, worker)


def test_a_swap_under_load_loses_no_post_and_a_damaged_bundle_changes_nothing(pipeline):
    starter, store, sent = load(), Store(pipeline.workspace.store_url), 0
    pipeline.create_topics()
    worker = pipeline.start()

    def copy(version):
        return Bundle(msgspec.structs.replace(starter.manifest, version=version), starter.parts)

    def under_load_until(metric):
        def rose():
            nonlocal sent
            if sent - pipeline.count() < 1000:
                pipeline.send_tweets(sent, sent := sent + 500)
            return worker.metric(metric)

        pipeline.wait_for(rose, worker)

    under_load_until("moodwire_records_total")
    store.publish(copy("second"))
    under_load_until("moodwire_model_swaps_total")
    store.add(copy("damaged"))
    (path,) = Path(pipeline.workspace.store_url).rglob("damaged*")
    whole = path.read_bytes()
    worker.process.send_signal(signal.SIGSTOP)
    store.use("damaged")
    path.write_bytes(whole[: len(whole) // 2])
    worker.process.send_signal(signal.SIGCONT)
    under_load_until("moodwire_model_load_failures_total")
    pipeline.send_tweets(sent, sent := sent + 1)
    pipeline.settle(sent, worker)

    pipeline.assert_exact(range(sent))
    models = {int(post["id"]): post["model"] for post in pipeline.read("scored")}
    assert set(models.values()) == {starter.version, "second"}
    assert models[sent - 1] == "second"


def test_topics_that_exist_are_used_and_an_output_too_large_for_them_is_a_dead_letter(pipeline):
    admin, topic = AdminClient(pipeline.kafka), pipeline.workspace.topic("scored")
    admin.create_topics([NewTopic(topic, 1, config={"max.message.bytes": "8000"})])[topic].result()
    pipeline.create_topics()
    long = " ".join(f"word{number * 7919}" for number in range(2000))
    pipeline.send([pipeline.tweet(999, text=long)])
    pipeline.send_tweets(0, 300)
    pipeline.settle(300, pipeline.start())

    pipeline.assert_exact(range(300))
    assert [letter["cause"] for letter in pipeline.read("dead")] == ["output_too_large"]


def test_a_port_in_use_gives_one_clear_line(moodwire):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = moodwire.run("worker", "--port", taken.getsockname()[1])
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert "Cannot listen on 127.0.0.1" in line


def test_records_larger_than_a_fetch_are_read_on_every_partition(pipeline):
    """aiokafka would skip a record of which the broker sent only a part."""
    pipeline.create_topics()
    chance = random.Random(0)
    sizes = [100, FETCH_BYTES + 1000, PARTITION_FETCH_BYTES + 1000, 100] * 3
    pipeline.send(
        json.dumps({"id": n, "text": "good", "pad": chance.randbytes(size // 2).hex()}).encode()
        for n, size in enumerate(sizes)
    )
    pipeline.settle(len(sizes), pipeline.start())
    assert sorted(int(post["id"]) for post in pipeline.read("scored")) == list(range(len(sizes)))
