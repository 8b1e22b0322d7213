import csv
import io
import json
import os
import pty
import subprocess
from contextlib import suppress

import msgspec
import pytest

from moodwire.cli.local.process import MOODWIRE
from moodwire.cli.score import score
from moodwire.cli.score_output import Csv
from moodwire.models import load
from moodwire.models.bundle import Bundle
from moodwire.models.errors import MoodwireError
from moodwire.models.store import Store

TEXTS = ["what a lovely day :)", "-_- this is awful", "the bus leaves at nine", ""]


def records(output):
    return [json.loads(line) for line in output.split("\n")[:-1]]


def test_texts_get_the_figures_of_the_python_interface_and_an_explanation(offline):
    done = offline.run("score", "--explain", *(part for t in TEXTS for part in ("--text", t)))
    assert (done.returncode, done.stderr) == (0, "")
    found = records(done.stdout)
    for record, text, sentiment in zip(found, TEXTS, load().score(TEXTS), strict=True):
        expected = msgspec.to_builtins(sentiment) | {"text": text}
        assert {key: record[key] for key in expected} == expected
        assert "origin" not in record
    assert found[0]["explanation"]["members"].keys() == load().member_probs(["a"]).keys()
    assert found[1]["explanation"]["words"][0][1] < 0
    assert (found[3]["label"], found[3]["explanation"]) == ("unknown", None)


def test_many_batches_keep_their_order_and_bad_rows_are_reported(offline):
    lines = [json.dumps({"text": f"post {n}", "location": "Paris, TX"}) for n in range(9000)]
    lines[0], lines[4999], lines[7000] = "", '{"text": "\x1b[2J', '{"limit": {}}'
    done = offline.run("score", input="\n".join(lines))
    found = records(done.stdout)
    assert [r["text"] for r in found] == [
        f"post {n}" for n in range(1, 9000) if n not in (4999, 7000)
    ]
    assert (found[0]["id"], found[-1]["region"]["state"]) == ("1", "US-TX")
    assert done.returncode == 3
    first, last = done.stderr.splitlines()
    assert "standard input, line 5000: The record is not valid JSON" in first
    assert "8,997 scored, 1 could not be read" in last


def test_a_bad_record_of_an_array_on_one_line_is_reported_by_its_place(offline):
    done = offline.run("score", input='[{"text": 1}, "fine", {"text": "good"}, {"text": 4}]')
    first, second, _ = done.stderr.splitlines()
    assert "line 1: Record 1 of this line. 'text' has the wrong type" in first
    assert "line 1: Record 4 of this line. 'text' has the wrong type" in second


def test_csv_keeps_the_inputs_columns_and_runs_nothing_in_a_spreadsheet(offline, tmp_path):
    rows = [
        ["Label", "text", "=note"],
        ["-1.5", "=cmd|' /c calc'!A0", " @SUM(1)"],
        ["+1", 'so "good", truly\ngood :)', "-1+1"],
        ["", "", "\tx"],
    ]
    with (tmp_path / "posts.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=";").writerows(rows)
    done = offline.run("score", tmp_path / "posts.csv", "--csv")
    header, *found = csv.reader(io.StringIO(done.stdout))
    assert header[:5] == ["Label", "text", "'=note", "moodwire_label", "score"]
    assert [row[:3] for row in found] == [
        ["-1.5", "'=cmd|' /c calc'!A0", "' @SUM(1)"],
        ["+1", rows[2][1], "'-1+1"],
        ["", "", "'\tx"],
    ]
    (expected,) = load().score([rows[2][1]])
    good = dict(zip(header, found[1], strict=True))
    assert (good["moodwire_label"], float(good["score"])) == ("positive", expected.score)
    assert float(good["p_negative"]) == expected.probs.negative
    assert dict(zip(header, found[2], strict=True))["score"] == ""


@pytest.mark.parametrize(
    ("names", "cells", "country"),
    [
        ("author,lang", "ann,en", None),
        ("location", "Lyon", "FR"),
        ("lat,lon", "45.76,4.84", "FR"),
        ("latlon", '"45.76,4.84"', "FR"),
        ("place_lat,place_lon", "45.76,4.84", "FR"),
        ("country_code", "fr", "FR"),
    ],
)
def test_a_table_is_placed_by_any_column_that_can(offline, names, cells, country):
    [record] = records(offline.run("score", input=f"text,{names}\nhello,{cells}\n").stdout)
    assert (record["region"] or {}).get("country") == country


@pytest.mark.parametrize("name", ["record", "fault", "moodwire"])
def test_a_bad_row_is_reported_whatever_the_texts_column_is_called(offline, name):
    table = f"id,{name}\n1,good day\n2,bad, day\n3,awful\n"
    done = offline.run("score", "--csv", "--text-field", name, input=table)
    assert [row[name] for row in csv.DictReader(io.StringIO(done.stdout))] == ["good day", "awful"]
    assert (done.returncode, "line 3: The row has 3 cells" in done.stderr) == (3, True)


def test_csv_of_posts_that_are_no_table_has_the_posts_columns():
    opening = Csv(None, "v", explain=True, on_terminal=False).opening()
    assert opening.startswith(b"id,time,lang,text,repost,label,")
    assert opening.endswith(b",model,votes,words\r\n")


@pytest.mark.parametrize("flags", [[], ["--json"], ["--csv"]])
def test_a_post_cannot_drive_the_terminal(flags):
    text = "good \x1b]0;x\x07 \x9b2J \u202e [bold] :smile:"
    screen, tty = pty.openpty()
    with subprocess.Popen([*MOODWIRE, "score", *flags, "--text", text], stdout=tty):
        os.close(tty)
        shown = b""
        with suppress(OSError):
            while piece := os.read(screen, 4096):
                shown += piece
    os.close(screen)
    assert "[bold] :smile:" in shown.decode()
    assert not any(part in shown.decode() for part in ("\x1b]", "\x07", "\x9b", "\u202e"))
    assert (b"label     score" in shown) == (not flags)


def test_a_live_pipe_is_scored_as_it_comes_and_a_closed_one_ends_quietly():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*MOODWIRE, "score", "-"], bufsize=0, **pipes) as child:
        for text in ("first", "second"):
            child.stdin.write(f"{text}\n".encode())
            assert json.loads(child.stdout.readline())["text"] == text
        child.stdout.close()
        child.stdin.write(b"third\n")
        assert (child.wait(120), child.stderr.read()) == (141, b"")


def test_a_workspace_scores_with_the_bundle_that_it_serves(offline, workspace):
    starter = load()
    manifest = msgspec.structs.replace(starter.manifest, version="20300101-abcdef")
    Store(workspace.store_url).publish(Bundle(manifest, starter.parts))
    (record,) = records(offline.run("score", "--text", "hi").stdout)
    assert record["model"] == manifest.version


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"text": ["hi"]}, "not both"),
        ({"json": True, "csv": True}, "not both"),
        ({}, "Cannot read"),
    ],
)
def test_a_mistake_is_named_before_any_work(tmp_path, flags, message):
    with pytest.raises(MoodwireError, match=message):
        score(tmp_path / "missing", **flags)


def test_a_mistyped_workspace_is_refused_rather_than_served_by_the_starter(offline):
    done = offline.run("score", "--text", "good", "--workspace", "twets")
    assert (done.returncode, done.stdout) == (1, "")
    assert "workspace twets has no models" in done.stderr
