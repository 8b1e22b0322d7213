import json
import subprocess
import sys
from pathlib import Path

from moodwire.cli.local.process import Child

EXAMPLES = Path(__file__).parents[2] / "examples"


def causes(moodwire):
    lines = moodwire.run("dead", "--json").stdout.splitlines()
    assert all(line.isprintable() for line in lines)
    rows = map(json.loads, lines)
    return {row["cause"]: row["count"] for row in rows}


def test_dead_letters_are_listed_by_cause_and_sent_again_once(
    moodwire, workspace, read_topic, eventually
):
    lines = [
        '{"text": "fine"}',
        '{"id": "a", "words": "so good"}',
        '{"id": "b", "words": "so bad"}',
        json.dumps({"words": "long", "padding": "x" * 70_000}),
        '[{"text": "in a page"}, {"words": "in a page too"}]',
        "\x1b[2J[bold]not json \x9b2J\u202e",
    ]
    moodwire.run("feed", "-", input="\n".join(lines))
    with moodwire.start("worker", "--port", 0):
        eventually(lambda: len(read_topic(workspace.topic("dead"))) == 5)
    assert causes(moodwire) == {"missing_text": 4, "invalid_json": 1}
    table = moodwire.run("dead", "--cause", "invalid_json", COLUMNS="200").stdout
    assert "\ufffd[2J[bold]not json" in table
    assert "missing_text" not in table

    def send():
        return json.loads(moodwire.run("dead", "--send", "--cause", "missing_text").stdout)

    assert send() == {"sent": 2, "sent_before": 0, "cut_short": 1, "part_of_page": 1}
    assert send() == {"sent": 0, "sent_before": 2, "cut_short": 1, "part_of_page": 1}
    moodwire.start("worker", "--port", 0, "--text-field", "words")
    eventually(lambda: len(read_topic(workspace.topic("scored"))) >= 4)
    scored = sorted(json.loads(raw)["text"] for raw in read_topic(workspace.topic("scored")))
    assert scored == ["fine", "in a page", "so bad", "so good"]


def test_the_example_consumer_prints_what_the_example_producer_sent(
    moodwire, servers, workspace, tmp_path
):
    moodwire.run("feed", "-", input="")
    moodwire.start("worker", "--port", 0)
    produce = [sys.executable, EXAMPLES / "produce.py", servers.kafka, workspace.topic("raw")]
    subprocess.run(produce, check=True, timeout=120)
    consume = [sys.executable, EXAMPLES / "consume.py", servers.kafka, workspace.topic("scored")]
    with Child("consumer", consume, log := tmp_path / "log") as consumer:
        consumer.wait_until(lambda: log.read_text().count("\n") >= 2)
    words = sorted(line.split() for line in log.read_text().splitlines())
    assert [(line[0], line[2]) for line in words] == [("negative", "US"), ("positive", "GB")]
