"""What is read back from real Redis equals a recount, whatever the reader remembers."""

import random
import time
from collections import Counter

import pytest
from prometheus_client.parser import text_string_to_metric_families

from moodwire.stream.records import Region
from moodwire.stream.totals import reader, sums
from moodwire.stream.totals.gauges import Gauges
from moodwire.stream.totals.reader import EACH
from tests.stream.totals.test_ledger import NOON, TEXAS, books, post  # noqa: F401

# ruff: noqa: F811


@pytest.mark.parametrize(("seed", "rows"), [(0, sums.REMEMBERED_ROWS), (1, 40), (2, 0)])
def test_sums_follow_late_posts_and_new_series(books, monkeypatch, seed, rows):
    monkeypatch.setattr(sums, "REMEMBERED_ROWS", rows)
    chance, expected = random.Random(seed), Counter()
    for number in range(30):
        country, watch = chance.choice(["FR", "JP", "US"]), f"W{chance.randrange(8)}"
        at, region = NOON + 60 * chance.randrange(4), Region(country, None, "place")
        books.add([post(number, at=at, region=region, watches=(watch,))])
        expected[country, watch] += 1
        found = books.summed("minute", region=EACH, watch=EACH)
        assert {(total.region, total.watch): total.originals.posts for total in found} == expected


def test_gauges_are_valid_and_change_with_a_late_post(books, monkeypatch):
    def scrape():
        text = b"".join(books.run(gauges.text())).decode()
        return {
            (family.name.removeprefix("moodwire_mood_"), *labels.values()): value
            for family in text_string_to_metric_families(text)
            for _, labels, value, *_ in family.samples
        }

    monkeypatch.setattr(time, "time", lambda: NOON + 600)
    gauges, odd = Gauges(books.totals, "w"), 'a "b"\\\n'
    assert scrape() == {("complete", "w", "5m"): 1, ("complete", "w", "1h"): 1}
    books.add([post(1), post(2, at=NOON + 540, score=-0.0001, watches=("Acme",))])
    found = scrape()
    assert found["posts", "w", "1h", "state", "US-TX", "", ""] == 2
    assert found["score_sum", "w", "5m", "country", "US", "", "Acme"] == -0.0001
    assert ("posts", "w", "1h", "country", "US", "", "Acme") not in found

    late = post(3, at=NOON + 300, repost=True, region=Region("US", None, "place", odd))
    books.add([late, post(4, at=NOON + 600, region=TEXAS)])
    found = scrape()
    assert found["reposts", "w", "5m", "custom", f"custom:{odd}", "", ""] == 1
    assert found["posts", "w", "5m", "world", "world", "en", ""] == 1


def test_an_export_gives_every_total_once_and_holds_few_at_a_time(books, monkeypatch):
    async def export():
        return [totals async for totals in books.totals.export("minute")]

    monkeypatch.setattr(reader, "TOTALS_AT_ONCE", 20)
    books.add([post(n, at=NOON + 60 * n) for n in range(100)])
    pages = books.run(export())
    starts = [int(total.start.timestamp()) for totals in pages for total in totals]
    assert starts == [NOON + 60 * n for n in range(100) for _ in range(4)]
    assert max(map(len, pages)) <= 24
