import gzip
import json
import os
import signal

import pytest
from confluent_kafka.admin import AdminClient, NewTopic

from moodwire.cli.sources import archive
from moodwire.cli.sources.demo import FINITE_POSTS, demo
from moodwire.cli.sources.record import Record
from moodwire.stream.payloads import PayloadReader
from moodwire.stream.regions import Locator


@pytest.fixture
def fed_ids(read_topic, workspace):
    return lambda: sorted(int(json.loads(raw)["id"]) for raw in read_topic(workspace.topic("raw")))


def test_a_file_is_fed_once_and_then_only_what_it_has_gained(moodwire, write_posts, fed_ids):
    path = write_posts(range(100))
    assert moodwire.run("feed", path).returncode == 0
    repeated = moodwire.run("feed", path)
    assert repeated.returncode == 1
    assert "has been fed already. --again" in repeated.stderr
    write_posts(range(100, 130))
    assert "Fed 30 records" in moodwire.run("feed", path).stderr
    assert fed_ids() == list(range(130))

    path.write_text(path.read_text().replace("lovely day 50", "gloomy day 50"))
    assert "has changed since 130 of its records were fed" in moodwire.run("feed", path).stderr
    assert moodwire.run("feed", path, "--again").returncode == 0
    assert fed_ids() == sorted([*range(130)] * 2)


def test_other_field_options_do_not_make_a_file_new(moodwire, tmp_path, workspace, read_topic):
    (path := tmp_path / "posts.csv").write_text(
        "text,date,who\ngood,13/07/2019,a\nbad,03/07/2019,b\n"
    )
    assert moodwire.run("feed", path).returncode == 0
    again = moodwire.run("feed", path, "--date-order", "day-first", "--author-field", "who")
    assert (again.returncode, "other options" in again.stderr) == (1, True)
    assert len(read_topic(workspace.topic("raw"))) == 2


def test_an_interrupted_file_resumes_with_no_post_lost_or_doubled(
    moodwire, write_posts, fed_ids, eventually
):
    path = write_posts(range(20_000))
    for number in (signal.SIGKILL, signal.SIGINT, signal.SIGKILL, signal.SIGTERM):
        before = len(fed_ids())
        feed = moodwire.start("feed", path, "--speed", 100)
        eventually(lambda before=before: len(fed_ids()) > before + 20)
        feed.process.send_signal(number)
        feed.process.wait(60)
    assert len(fed_ids()) < 20_000
    assert "Resuming" in moodwire.run("feed", path).stderr
    assert fed_ids() == list(range(20_000))


def test_a_damaged_file_gives_its_good_part_and_resumes_once_mended(moodwire, write_posts, fed_ids):
    plain = write_posts(range(50_000))
    whole = gzip.compress(plain.read_bytes())
    (path := plain.with_suffix(".jsonl.gz")).write_bytes(whole[: len(whole) * 3 // 4])
    broken = moodwire.run("feed", path)
    assert (broken.returncode, "Traceback" in broken.stderr) == (1, False)
    assert 0 < len(fed_ids()) < 50_000
    path.write_bytes(whole)
    assert moodwire.run("feed", path).returncode == 0
    assert fed_ids() == list(range(50_000))


def test_a_record_too_large_for_the_topic_is_sent_as_its_own_refusal(
    moodwire, servers, workspace, read_topic
):
    raw = NewTopic(workspace.topic("raw"), 1, 1, config={"max.message.bytes": "100000"})
    admin = AdminClient(servers.confluent_options())
    admin.create_topics([raw])[raw.topic].result()
    large = json.dumps({"text": "hi", "blob": os.urandom(100_000).hex()})
    lines = f'{{"text": "before"}}\n{large}\n{{"text": "after"}}\n'
    assert moodwire.run("feed", "-", input=lines).returncode == 0
    before, refused, after = (PayloadReader().read(each)[0] for each in read_topic(raw.topic))
    assert (before.text, refused.cause, after.text) == ("before", "too_large", "after")
    assert f"{len(large):,} bytes" in refused.reason


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Name a source"),
        (["bluesy"], "bluesy is no file, and none of: bluesky"),
        (["demo", "demo"], "named twice"),
        (["posts.jsonl", "./posts.jsonl"], "named twice"),
        (["demo", "--speed", "0"], "--speed must be a number above 0"),
        (["demo"], "run `moodwire up` first"),
    ],
)
def test_a_mistake_gets_one_line(offline, arguments, message):
    done = offline.run("feed", *arguments)
    [line] = done.stderr.splitlines()
    assert (done.returncode, message in line) == (1, True)


def test_speed_keeps_an_archives_rhythm_and_never_waits_for_the_past(monkeypatch):
    class Clock:
        now = 0.0
        monotonic = classmethod(lambda cls: cls.now)
        sleep = classmethod(lambda cls, seconds: setattr(cls, "now", cls.now + seconds))

    monkeypatch.setattr(archive, "time", Clock)
    raws = [b'{"text": "a", "time": %d}' % (1_700_000_000 + at) for at in (0, 30, 10, 100)]
    records = map(Record, [*raws[:3], b"broken", raws[3]])
    sent_at = [Clock.now for record in archive.paced(records, PayloadReader(), 10) if record]
    assert sent_at == pytest.approx([0, 3, 3, 3, 10])


def test_the_demo_is_marked_synthetic_and_varies_in_region_and_language():
    reader, locator = PayloadReader(), Locator()
    posts = [post for record in demo(finite=True) for post in reader.read(record.raw)]
    assert len({post.id for post in posts}) == FINITE_POSTS
    assert all(post.id.startswith("synthetic-") for post in posts)
    assert len({post.lang for post in posts}) == 8
    regions = [locator.locate(post) for post in posts]
    assert len({region.country for region in regions if region}) >= 20
    assert 0.05 < regions.count(None) / len(posts) < 0.2
