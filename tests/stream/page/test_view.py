import asyncio
import random
from datetime import UTC, datetime

import msgspec
import pytest

from moodwire.stream.page.reasons import reasons
from moodwire.stream.page.view import Choice, view
from moodwire.stream.records import Region, Scored
from moodwire.stream.settings import Retention, TotalsSettings
from moodwire.stream.totals.ledger import Entry, Ledger
from moodwire.stream.totals.reader import Totals
from moodwire.stream.totals.tally import tally

POST = Scored(
    **dict.fromkeys(["time", "lang", "score", "grade", "probs", "auto_label", "region"]),
    id="1",
    text="",
    repost=False,
    label="neutral",
    watches=(),
    model="m",
)
START = 1_562_148_000


def post(minute, score, text="", **fields):
    time = datetime.fromtimestamp(START + 60 * minute, UTC)
    return msgspec.structs.replace(POST, time=time, score=score, text=text, **fields)


@pytest.fixture
def views(servers, workspace):
    """Counts posts into real Redis, and gives a function from a choice to its view."""
    with asyncio.Runner() as runner:
        redis = servers.async_redis_client()

        def count(posts):
            ledger = Ledger(redis, workspace, "raw", TotalsSettings(), Retention())
            runner.run(ledger.add(Entry(moves=[], minutes=tally(posts))))
            return lambda **choice: runner.run(view(Totals(redis, workspace), Choice(**choice)))

        yield count
        runner.run(redis.aclose())


def test_a_real_change_is_clear_and_noise_is_not(views):
    draw = random.Random(0)
    countries = ["AR", "BR", "CL", "DE", "ES", "FR", "GB", "HU", "IT", "JP"]
    posts = [
        post(
            minute,
            round(draw.uniform(-0.6, 0.6) - 0.4 * (country == "FR" and minute >= 4), 4),
            region=Region(country, None, "profile"),
        )
        for country in countries
        for minute in range(6)
        for _ in range(30)
    ]
    shown = views([*posts, post(5, -1.0, repost=True)])()
    assert shown.focus == (START + 240, START + 360)
    assert [name for name, mood in shown.regions.items() if mood.clear] == ["FR"]
    assert (shown.mood.posts, shown.mood.reposts) == (len(posts), 1)
    assert shown.mood.mean == pytest.approx(sum(each.score for each in posts) / len(posts))


def test_earlier_and_later_jump_over_the_gap_between_an_archive_and_today(views):
    show = views([post(0, 0.5), post(2, 0.1), post(4_000_000, -0.5)])
    today = show()
    archive = show(until=today.earlier)
    assert (today.later, archive.earlier) == (None, None)
    assert list(archive.series) == [START, START + 120]
    assert show(until=archive.later) == today
    assert show(until=today.earlier, focus=START).mood.change is None
    assert show(until=START) is None


def test_the_words_behind_a_change_are_new_ones_and_not_the_common_or_copied():
    before = [post(0, 0.3 - n % 2 * 0.2, f"the weather today {n}") for n in range(20)]
    during = [post(1, -0.8, f"the Blackout today {n} https://t.co/abc") for n in range(5)]
    copies = [post(1, 0.9, "buy followers")] * 10
    found = reasons(before + during + copies, START + 60)
    assert [(word.text, word.posts) for word in found.falling] == [("blackout", 5)]
    assert (found.lifting, len(found.positive)) == ([], 1)
    assert reasons(before + during + copies, START + 60, "blackout").positive == []
    assert reasons([], START).sample == 0
