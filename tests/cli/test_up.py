import csv
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from urllib.request import urlopen

import psutil
import pytest
from confluent_kafka.admin import AdminClient

from moodwire.cli.sources.demo import FINITE_POSTS

COUNTS = ("read", "scored", "labeled", "deleted", "ignored", "dead")


@pytest.fixture
def unnamed(offline, workspace):
    """The command on a first run: no home folder yet, and no workspace named."""
    shutil.rmtree(workspace.home)
    del offline.env["MOODWIRE_WORKSPACE"]
    return offline


def summary_of(output):
    [line] = [line for line in output.splitlines() if line.startswith('{"read"')]
    return json.loads(line)


def family_of(child):
    """All that the command started. Its own group holds only the watcher that this test started."""
    family = psutil.Process(child.process.pid).children(recursive=True)
    return [process for process in family if os.getpgid(process.pid) != child.process.pid]


def all_ended(family):
    def ended(process):
        try:
            return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(ended, family))


def test_until_done_reports_saves_and_leaves_nothing_on_the_servers(
    moodwire, unnamed, servers, workspace, write_posts, tmp_path
):
    path = write_posts(range(200))
    with path.open("a") as file:
        file.write('{"text": "wonderful :)"}\n{"limit": {"track": 3}}\n{broken\n')
        file.write('{"delete": {"status": {"id_str": "5"}}}\n')
        file.write(json.dumps({"text": "x" * 9_000_000}) + "\n")
    done = unnamed.run("up", path, "--until-done", "--out", out := tmp_path / "out")
    assert done.returncode == 0, done.stderr
    summary = json.loads(done.stdout)
    assert list(summary) == [*COUNTS, "model"]
    assert [summary[name] for name in COUNTS] == [205, 201, 1, 1, 1, 2]

    scored = [json.loads(line) for line in (out / "scored.jsonl").read_text().splitlines()]
    assert len({post["id"] for post in scored}) == len(scored) == 201
    assert {post["model"] for post in scored} == {summary["model"]}
    dead = [json.loads(line)["cause"] for line in (out / "dead.jsonl").read_text().splitlines()]
    assert sorted(dead) == ["invalid_json", "too_large"]
    assert f"could not be read: 2. They are saved in {out}/dead.jsonl. The first:" in done.stderr
    totals = csv.DictReader((out / "totals.csv").read_text().splitlines())
    assert sum(int(row["posts"]) for row in totals if row["region"] == "FR") == 200

    name = re.search(r"Workspace: (tmp-\w+) \(temporary\)", done.stderr)[1]
    topics = AdminClient(servers.confluent_options()).list_topics(timeout=60).topics
    assert [topic for topic in topics if name in topic] == []
    assert servers.redis_client().keys(f"*{name}*") == []
    assert list((workspace.home / "workspaces").iterdir()) == []


def test_local_servers_keep_their_data_and_end_with_up_however_it_ends(
    unnamed, workspace, write_posts, tmp_path, eventually
):
    # The demo, with all that it shows. Other commands find its servers.
    demo = unnamed.start("up", "--no-trainer", log=(log := tmp_path / "demo.log"))
    demo.wait_until(lambda: "Mood" in log.read_text() and "US " in log.read_text(), 300)
    assert "Synthetic demo" in log.read_text()
    page = eventually(lambda: re.search(r"Live page: (http\S+)", log.read_text()))[1]
    assert urlopen(page).status == 200
    family = family_of(demo)
    listening = {
        link.laddr.ip
        for process in family
        for link in process.net_connections()
        if link.status == psutil.CONN_LISTEN
    }
    assert listening == {"127.0.0.1"}
    path = write_posts(range(30))
    assert unnamed.run("feed", path).returncode == 0

    # A second `up` cannot share their data.
    second = unnamed.run("up", path)
    assert (second.returncode, "Another `moodwire up` is running" in second.stderr) == (1, True)

    # Killed, it leaves no process, and the next run clears its workspace away.
    demo.process.kill()
    eventually(lambda: all_ended(family))
    write_posts(range(30, 42))
    arguments = ("--until-done", "--keep", "--no-trainer", "--workspace", "tweets")
    kept = unnamed.start("up", path, *arguments, log=(log := tmp_path / "kept.log"))
    kept.wait_until(lambda: "stay up until Ctrl-C" in log.read_text(), 300)
    assert summary_of(log.read_text())["scored"] == 42
    assert list(workspace.home.glob("workspaces/tmp-*")) == []

    family = family_of(kept)
    kept.process.send_signal(signal.SIGINT)
    assert kept.process.wait(120) == 0
    assert all_ended(family)
    assert "Traceback" not in log.read_text()
    assert not (workspace.home / "servers.json").exists()


def test_the_demo_runs_in_memory_and_says_so_when_the_train_extra_is_missing(unnamed, workspace):
    without_torch = (
        "import sys; sys.modules['torch'] = None; import moodwire.cli.app as a; a.main()"
    )
    arguments = ["up", "--until-done", "--kafka", "memory", "--home", workspace.home]
    done = subprocess.run(
        [sys.executable, "-P", "-c", without_torch, *arguments],
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["scored"] == FINITE_POSTS
    assert "no trainer: torch is missing" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.jsonl"], "missing.jsonl is no file"),
        (["--out", "results"], "--out goes with --until-done"),
        (["bluesky", "--until-done", "--bluesky-url", "ws://127.0.0.1:1"], "never ends"),
        (["--workspace", "a b"], "cannot name a workspace"),
    ],
)
def test_a_mistake_is_refused_before_any_server_starts(unnamed, workspace, arguments, message):
    done = unnamed.run("up", *arguments)
    [line] = done.stderr.splitlines()
    assert (done.returncode, message in line) == (1, True)
    assert not workspace.home.exists()
