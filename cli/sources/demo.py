"""An endless stream of invented posts, in the shape of Twitter's v1.1 stream."""

import itertools
import math
import random
import time
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from moodwire.cli.sources.record import Records

WATCHES = Path(__file__).with_name("demo-watches.toml")
PER_SECOND = 50
FINITE_POSTS = 3000
MOOD_SWING_SECONDS = 600


def demo(*, finite: bool, speed: float | None = None) -> Iterator[Records]:
    """A fixed number of posts at once, or else posts at a steady pace for ever."""
    for number, post in enumerate(synthetic_posts()):
        yield Records([msgspec.json.encode(post)])
        if not finite:
            time.sleep(1 / (PER_SECOND * (speed or 1)))
        elif number + 1 == FINITE_POSTS:
            return


def synthetic_posts() -> Iterator[dict[str, Any]]:
    """Each place's mood swings slowly, out of step with the others, so that charts move."""
    book = tomllib.loads(Path(__file__).with_name("demo.toml").read_text("utf-8"))
    places = list(enumerate(book["places"]))
    dice = random.Random(0)
    for number in itertools.count():
        now = time.time()
        phase, (lang, location, *point) = dice.choice(places)
        lean = 0.25 * math.sin(now * math.tau / MOOD_SWING_SECONDS + phase)
        [mood] = dice.choices(("positive", "negative", "neutral"), (0.4 + lean, 0.35 - lean, 0.25))
        phrases = book["languages"][lang]
        text = dice.choice(phrases[mood]).format(dice.choice(phrases["subjects"]))
        if book["faces"][mood] and dice.random() < 0.4:
            text += " " + dice.choice(book["faces"][mood])
        evidence = dice.random()
        yield {
            "synthetic": True,
            "id_str": f"synthetic-{number}",
            "timestamp_ms": str(int(now * 1000)),
            "created_at": time.strftime("%a %b %d %H:%M:%S +0000 %Y", time.gmtime(now)),
            "lang": lang,
            "text": text,
            "coordinates": {"type": "Point", "coordinates": point} if evidence < 0.2 else None,
            "user": {
                "id_str": f"synthetic-author-{dice.randrange(5000)}",
                "location": location if evidence < 0.9 else None,
            },
        }
