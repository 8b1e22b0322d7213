"""The work that every peer does, whichever framework carries it.

Reading, region lookup and JSON are Moodwire's own code, so that only the framework and the model
differ. Peers do less than the worker: totals by country and minute only, at least once, and no
labelled topic, regions topic, examples or metrics.
"""

import os
import time
from collections import Counter
from collections.abc import Iterable

import msgspec
import redis
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from moodwire.models.sentiment import Label, Probs
from moodwire.stream.payloads import PayloadReader
from moodwire.stream.posts import Post
from moodwire.stream.records import Scored
from moodwire.stream.regions import Locator

KAFKA, NAME = os.environ["MOODWIRE_KAFKA"], os.environ["MOODWIRE_WORKSPACE"]
RAW, SCORED = f"{NAME}.raw", f"{NAME}.scored"

encode = msgspec.json.Encoder().encode
_read, _locate = PayloadReader().read, Locator().locate
_vader = SentimentIntensityAnalyzer().polarity_scores
_redis = redis.Redis.from_url(os.environ["MOODWIRE_REDIS"])


def score(raw: bytes) -> list[Scored]:
    return [_score(item) for item in _read(raw) if isinstance(item, Post)]


def _score(post: Post) -> Scored:
    found = _vader(post.text)
    compound = found["compound"]
    label: Label = (
        "positive" if compound >= 0.05 else "negative" if compound <= -0.05 else "neutral"
    )
    return Scored(
        id=post.id or "",
        time=post.time,
        lang=post.lang,
        text=post.text,
        repost=post.repost,
        label=label,
        score=compound,
        grade=None,
        probs=Probs(found["neg"], found["neu"], found["pos"]),
        auto_label=None,
        region=_locate(post),
        watches=(),
        model="vader",
    )


def add_to_totals(posts: Iterable[Scored]) -> None:
    """One round trip for a whole batch."""
    counts: Counter[tuple[int, str, str]] = Counter()
    posts_seen, now = 0, time.time()
    for post in posts:
        minute = int(post.time.timestamp() if post.time else now) // 60
        country = post.region.country if post.region else "unplaced"
        counts[minute, country, post.label] += 1
        counts[minute, country, "sum"] += round((post.score or 0) * 10_000)
        posts_seen += 1
    with _redis.pipeline(transaction=False) as each:
        for (minute, country, field), count in counts.items():
            each.hincrby(f"{NAME}:{minute}", f"{country}:{field}", count)
        each.incrby(f"{NAME}:posts", posts_seen)
        each.execute()
