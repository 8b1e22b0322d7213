import asyncio
import random
from datetime import UTC, datetime

import pytest

from moodwire.stream import rebuild
from moodwire.stream.records import Origin, Scored
from moodwire.stream.settings import Retention, TotalsSettings
from moodwire.stream.totals.layout import Mark, Summary
from moodwire.stream.totals.ledger import Ledger
from moodwire.stream.totals.reader import Totals

BATCH, POSTS, SOURCES = 10, 200, 3
GOAL = Mark(2 * POSTS, Summary(read=POSTS + 7, scored=POSTS, ignored=7))


def post(offset):
    blank = dict.fromkeys(("lang", "score", "grade", "probs", "auto_label", "region"))
    return Scored(
        id=str(offset),
        time=datetime(2019, 7, 3, tzinfo=UTC),
        text="",
        repost=False,
        label="unknown",
        watches=(),
        model="test",
        origin=Origin(0, offset, 0),
        **blank,
    )


def scored_topic(chance):
    """Each batch is first written in part, to other partitions, as by a worker that was killed."""
    sources = [[] for _ in range(SOURCES)]
    for start in range(0, 2 * POSTS, 2 * BATCH):
        batch = range(start, start + 2 * BATCH, 2)
        for offset in (*chance.sample(batch, chance.randrange(BATCH)), *batch):
            chance.choice(sources).append(post(offset))
    return sources


@pytest.mark.parametrize("seed", range(5))
def test_a_rebuild_that_is_cut_off_and_taken_up_again_is_exact_and_holds_little(
    servers, workspace, monkeypatch, seed
):
    monkeypatch.setattr(rebuild, "POLL_RECORDS", BATCH)
    chance = random.Random(seed)
    topic = scored_topic(chance)

    async def read(ledger, records):
        gap = rebuild._Gap(ledger, 0, (await ledger.marks()).get(0, Mark()), GOAL)
        unread = {source: posts[::-1] for source, posts in enumerate(topic)}
        for _ in range(records):
            source = min(unread, key=lambda each: unread[each][-1].origin.offset)
            found = unread[source].pop()
            gap.see(source, found.origin, found)
            if not (unread := {source: posts for source, posts in unread.items() if posts}):
                assert gap.missing() == 0
                return await gap.finish()
            await gap.advance(unread)
            assert len(gap._posts) <= 5 * BATCH
        return None

    async def twice():
        async with servers.async_redis_client() as redis:
            ledger = Ledger(redis, workspace, "raw", TotalsSettings(), Retention())
            await read(ledger, POSTS // 2)
            assert 0 < (await ledger.marks())[0].offset < GOAL.offset
            await read(ledger, 3 * POSTS)
            totals = Totals(redis, workspace)
            (total,) = await totals.summed("day", await totals.starts("day"))
            assert total.originals.posts == POSTS
            assert (await ledger.marks(), await totals.summary()) == ({0: GOAL}, GOAL.summary)

    asyncio.run(twice())
