"""Totals and examples, written and read through real Redis."""

import asyncio
import random
import statistics
from datetime import UTC, datetime

import msgspec
import pytest

from moodwire.stream.records import Region, Scored
from moodwire.stream.settings import Retention, TotalsSettings
from moodwire.stream.totals.examples import Sampler, deletion_bit
from moodwire.stream.totals.layout import SECONDS, Summary, key
from moodwire.stream.totals.ledger import Entry, Ledger, Move
from moodwire.stream.totals.reader import EACH, Totals, select
from moodwire.stream.totals.tally import tally

NOON = 1_562_155_200
TEXAS = Region("US", "US-TX", "profile")


def post(number, at=NOON, score=0.5, region=TEXAS, lang="en", repost=False, watches=()):
    return Scored(
        id=str(number),
        time=datetime.fromtimestamp(at, UTC),
        text=f"post {number}",
        lang=lang,
        repost=repost,
        region=region,
        watches=watches,
        score=score,
        grade=None,
        probs=None,
        auto_label=None,
        model="test",
        label="unknown" if score is None else "positive" if score > 0 else "negative",
    )


class Books:
    def __init__(self, redis, workspace, run):
        self.redis, self.workspace, self.run = redis, workspace, run
        self.totals, self.sampler, self.mark = Totals(redis, workspace), Sampler(), 0

    def add(self, posts, deleted=(), expected=None, topic="first", **settings):
        mark = self.mark if expected is None else expected
        entry = Entry(
            moves=[Move(0, mark, mark + 10, Summary(scored=len(posts)))],
            minutes=tally(posts),
            examples=self.sampler.choose(posts, list(map(msgspec.json.encode, posts))),
            deleted=list(deleted),
            deleted_bits=list(map(deletion_bit, deleted)),
        )
        ledger = Ledger(self.redis, self.workspace, topic, TotalsSettings(**settings), Retention())
        added = self.run(ledger.add(entry))
        self.mark = mark + 10 if added else self.mark
        return added

    def summed(self, span="day", **parts):
        starts = self.run(self.totals.starts(span))
        return self.run(self.totals.summed(span, starts, select(**parts)))

    def example_ids(self, **scope):
        return {example.id for example in self.run(self.totals.examples(**scope))}

    def keys(self, pattern):
        return self.run(self.redis.keys(key(self.workspace, pattern)))


@pytest.fixture
def books(servers, workspace):
    with asyncio.Runner() as runner:
        redis = servers.async_redis_client()
        yield Books(redis, workspace, runner.run)
        runner.run(redis.aclose())


def test_a_batch_is_added_only_at_the_expected_mark_of_its_own_raw_topic(books):
    assert books.add([post(1)], expected=0)
    assert not books.add([post(1)], expected=0)
    assert not books.add([post(2)], expected=20)
    assert books.summed()[0].originals.posts == 1
    assert books.add([post(3)], expected=0, topic="made again")
    assert books.summed()[0].originals.posts == 2


def test_a_batch_moves_all_of_its_partitions_marks_or_none(books):
    ledger, far = Ledger(books.redis, books.workspace, "t", TotalsSettings(), Retention()), 10**15

    def add(*moves):
        return books.run(ledger.add(Entry(moves=list(moves), minutes=tally([post(1)]))))

    def marks():
        return {p: (m.offset, m.summary) for p, m in books.run(ledger.marks()).items()}

    assert add(Move(0, 0, 5, Summary(read=5)), Move(3, 0, far + 1, Summary(read=1, dead=1)))
    first = {0: (5, Summary(read=5)), 3: (far + 1, Summary(read=1, dead=1))}
    assert marks() == first
    for wrong in (far, far + 2):
        assert not add(Move(0, 5, 6, Summary(read=1)), Move(3, wrong, far + 9, Summary(read=1)))
    assert (marks(), books.summed()[0].originals.posts) == (first, 1)
    assert add(Move(3, far + 1, far + 2, Summary(read=1)))
    assert marks() == first | {3: (far + 2, Summary(read=2, dead=1))}
    assert books.run(books.totals.summary()) == Summary(read=7, dead=1)


@pytest.mark.parametrize("seed", range(3))
def test_mean_and_error_are_right_in_every_span_however_the_posts_are_batched(books, seed):
    chance = random.Random(seed)
    posts = [
        post(
            number,
            at=chance.choice([-86_401, 0, NOON]) + chance.randrange(7200),
            score=chance.choice([None, *(round(chance.uniform(-1, 1), 4) for _ in range(4))]),
            region=chance.choice([None, TEXAS, Region("US", None, "place")]),
            repost=chance.random() < 0.4,
        )
        for number in range(400)
    ]
    cuts = sorted(chance.sample(range(400), 5))
    for start, stop in zip([0, *cuts], [*cuts, 400], strict=True):
        books.add(posts[start:stop])

    american = [p for p in posts if p.region and not p.repost]
    scores = [p.score for p in american if p.score is not None]
    for span, seconds in SECONDS.items():
        starts = sorted({int(p.time.timestamp()) // seconds * seconds for p in posts})
        assert books.run(books.totals.starts(span)) == starts
        (total,) = books.summed(span, region="US")
        assert total.originals.posts == len(american)
        assert total.reposts.posts == sum(bool(p.region and p.repost) for p in posts)
        assert total.originals.mean == pytest.approx(statistics.mean(scores))
        error = statistics.stdev(scores) / len(scores) ** 0.5
        assert total.originals.error == pytest.approx(error, rel=1e-4)


def test_a_post_dated_in_the_year_one_is_totalled_like_any_other(books):
    books.add([post(1, at=datetime.min.replace(tzinfo=UTC).timestamp())])
    for span in SECONDS:
        assert [total.start.year for total in books.summed(span)] == [1]


def test_languages_are_a_bounded_set_and_odd_region_names_stay_names(books):
    langs = ["en", "EN-gb", "pt_BR", None, "a|b", "x" * 900, "é\n"]
    books.add([post(n, lang=lang) for n, lang in enumerate(langs)])
    found = {total.lang: total.originals.posts for total in books.summed(lang=EACH)}
    assert found == {"en": 2, "pt": 1, "und": 1, "other": 3}

    names = ["a|b [*]", "a|b x"]
    books.add([post(9, region=Region("US", None, "place", name)) for name in names])
    (total,) = books.summed(region="custom:a|b [*]")
    assert (total.level, total.region, total.watch) == ("custom", "custom:a|b [*]", None)


def test_windows_expire_by_their_last_write_and_a_late_post_touches_no_other(books, eventually):
    books.add([post(1)])
    books.add([post(2, at=NOON - 10**8)], minute_days=1 / 86400)
    eventually(lambda: len(books.keys("minute:*")) == 1)
    books.add([post(3, at=NOON + 60)])
    assert books.run(books.totals.starts("minute")) == [NOON, NOON + 60]
    assert books.summed("day")[0].originals.posts == 3
    lasting = [name for name in books.keys("*") if books.run(books.redis.ttl(name)) < 0]
    assert {name.split(b":")[3] for name in lasting} == {b"marks", b"summary", b"dirty", b"series"}


def test_a_deleted_post_and_its_reposts_are_no_examples_whichever_comes_first(books):
    books.add([post(1), post(2), post(3, repost=True)], deleted=["4"])
    assert books.example_ids() == {"1", "2"}
    books.add([post(4), post(5), post(6, watches=("Acme",))], deleted=["1", "5"])
    assert books.example_ids(region="US-TX") == {"2", "6"}
    assert books.example_ids(watch="Acme", region="US") == {"6"}
    assert books.example_ids(watch="Acme", region="FR") == set()
    assert len(books.keys("example:*")) == 2
    assert books.summed()[0].originals.posts == 5


def test_examples_stay_bounded_spread_over_time_and_include_quiet_regions(books):
    for minute in range(30):
        posts = [post(f"{minute}-{n}", at=NOON + minute * 60) for n in range(300)]
        posts[101] = post(f"quiet-{minute}", region=Region("IS", None, "profile"))
        books.add(posts, examples=50)
    busy = books.run(books.totals.examples(region="US"))
    assert len(busy) == 50
    assert len({example.time for example in busy}) > 3
    assert len(books.example_ids(region="IS")) == 20
    kept = set().union(*(books.example_ids(region=r) for r in (None, "US", "US-TX", "IS")))
    assert len(books.keys("example:*")) == len(kept)


def test_a_list_of_examples_shrinks_to_a_lower_limit_with_its_next_post(books):
    for minute in range(30):
        books.add([post(minute, at=NOON + minute * 60)], examples=50)
    books.add([post("next")], examples=5)
    assert len(ids := books.example_ids(region="US")) == 5
    assert "next" in ids
