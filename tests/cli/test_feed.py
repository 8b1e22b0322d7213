import gzip
import json
import os
import signal

import pytest
from confluent_kafka.admin import AdminClient, NewTopic

from moodwire.cli.sources import archive
from moodwire.cli.sources.bad_rows import READ_IN_FULL, checked
from moodwire.cli.sources.demo import FINITE_POSTS, demo
from moodwire.cli.sources.record import Records
from moodwire.stream.files import FileOptions, InputFile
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


def test_a_file_is_remembered_after_kafka_forgets_it_but_not_for_a_new_topic(
    moodwire, servers, workspace, write_posts, fed_ids, eventually
):
    path, admin = write_posts(range(10)), AdminClient(servers.confluent_options())
    assert moodwire.run("feed", path).returncode == 0
    groups = [group.group_id for group in admin.list_consumer_groups().result().valid]
    [ours] = [name for name in groups if name.startswith(f"{workspace.group}-feed-")]
    eventually(lambda: not admin.delete_consumer_groups([ours])[ours].exception())
    write_posts(range(10, 15))
    assert "Fed 5 records" in moodwire.run("feed", path).stderr
    assert fed_ids() == list(range(15))

    raw = workspace.topic("raw")
    admin.delete_topics([raw])[raw].result()
    eventually(lambda: raw not in admin.list_topics().topics)
    eventually(lambda: "Fed 15 records" in moodwire.run("feed", path).stderr, 30)


def test_bad_rows_are_named_and_sent_and_the_status_is_3(moodwire, tmp_path, workspace, read_topic):
    (path := tmp_path / "posts.jsonl").write_text('{"text": "a"}\n\n{"txet": "b"}\n{"text": "c\n')
    done = moodwire.run("feed", path)
    assert done.returncode == 3
    assert f"{path}, line 3: The text field is missing" in done.stderr
    assert f"{path}, line 4: " in done.stderr
    assert "At least 2 could not be read" in done.stderr
    assert len(read_topic(workspace.topic("raw"))) == 3


@pytest.mark.parametrize("options", [FileOptions(), FileOptions(text_field="text")])
@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("a.jsonl", '{"text": "a"}', '{"text": "cut sh'),
        ("a.jsonl", '{"text": "a"}', '{"text": "%s"}' % ("long " * 200)),
        ("a.csv", "1,a", "1,one cell,too many"),
    ],
)
def test_a_broken_row_is_named_however_late_it_comes(tmp_path, options, name, good, bad):
    lines = ["id,text" if name == "a.csv" else good, *[good] * (READ_IN_FULL + 5), bad, good]
    (path := tmp_path / name).write_text("\n".join(lines))
    reports = []
    with InputFile(path, options) as file:
        raws = list(checked(file, file.for_topic(), 1000, reports.append))
    assert len(raws) == len(lines) - (name == "a.csv")
    assert [report.split(":")[0] for report in reports] == [f"{path}, line {len(lines) - 1}"]


def test_other_field_options_do_not_make_a_file_new(moodwire, tmp_path, workspace, read_topic):
    (path := tmp_path / "posts.csv").write_text(
        "text,date,who\ngood,13/07/2019,a\nbad,03/07/2019,b\n"
    )
    assert "--date-order" in moodwire.run("feed", path).stderr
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
    assert moodwire.run("feed", "-", input=lines).returncode == 3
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
    records = (Records([raw]) for raw in [*raws[:3], b"broken", raws[3]])
    sent_at = [Clock.now for record in archive.paced(records, PayloadReader(), 10) if record.raws]
    assert sent_at == pytest.approx([0, 3, 3, 3, 10])


def test_the_demo_is_marked_synthetic_and_varies_in_region_and_language():
    reader, locator = PayloadReader(), Locator()
    posts = [post for [raw], _ in demo(finite=True) for post in reader.read(raw)]
    assert len({post.id for post in posts}) == FINITE_POSTS
    assert all(post.id.startswith("synthetic-") for post in posts)
    assert len({post.lang for post in posts}) == 8
    regions = [locator.locate(post) for post in posts]
    assert len({region.country for region in regions if region}) >= 20
    assert 0.05 < regions.count(None) / len(posts) < 0.2


@pytest.mark.parametrize("options", [FileOptions(), FileOptions(text_field="text")])
def test_a_bad_record_of_an_array_is_named_by_its_place(tmp_path, options):
    (path := tmp_path / "a.json").write_text('[{"text": "a"}, {"text": 2}]')
    reports = []
    with InputFile(path, options) as file:
        list(checked(file, file.for_topic(), 1000, reports.append))
    [report] = reports
    assert "line 1: Record 2 of this line" in report
