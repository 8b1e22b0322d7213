"""How well and how fast posts are placed, and what watches cost.

python -m benchmarks.regions --data DIR
"""

import argparse
import gzip
import json
import random
import time
import tracemalloc
import zlib
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from moodwire.stream.payloads import PayloadReader
from moodwire.stream.posts import Post
from moodwire.stream.regions import Locator
from moodwire.stream.regions.gazetteer import Gazetteer
from moodwire.stream.watches import Watches


def users(data: Path, half: str) -> list[dict[str, Any]]:
    """Split by a hash of the profile's text, so that no text is in both halves."""
    with gzip.open(data / "geo" / "user-locations.jsonl.gz") as lines:
        rows = [json.loads(line) for line in lines]
    side = ("tuning", "held-out").index(half)
    return [row for row in rows if zlib.crc32(row["location"].casefold().encode()) % 2 == side]


def accuracy(rows: list[dict[str, Any]]) -> dict[str, float]:
    locator = Locator()
    counts: Counter[str] = Counter()
    for row in rows:
        if not (country := row["country_code"]):
            continue
        counts["rows"] += 1
        by_point = locator.locate(Post("", point=(row["lon"], row["lat"])))
        if row["precision"] == "point":
            counts["points"] += 1
            counts["points right"] += by_point is not None and by_point.country == country
        if region := locator.locate(Post("", profile=row["location"])):
            counts["placed"] += 1
            counts["right"] += region.country == country
            if region.state and by_point and by_point.state and row["place_type"] != "country":
                counts["states"] += 1
                counts["states right"] += region.state == by_point.state
    return {
        "rows_with_a_country": counts["rows"],
        "placed": counts["placed"] / counts["rows"],
        "in_the_right_country": counts["right"] / counts["placed"],
        "in_the_right_state": counts["states right"] / counts["states"],
        "coordinates_in_the_right_country": counts["points right"] / counts["points"],
    }


def cpu_seconds(job: Callable[[], object]) -> float:
    """The best of five runs."""
    times = []
    for _ in range(5):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times)


def locating(posts: list[Post]) -> dict[str, float]:
    tracemalloc.start()
    Gazetteer()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # Each run makes a new locator, so its cache starts empty.
    seconds = cpu_seconds(lambda: list(map(Locator().locate, posts)))
    return {
        "stream_placed": sum(map(bool, map(Locator().locate, posts))) / len(posts),
        "locate_us_per_post": seconds / len(posts) * 1e6,
        "load_seconds": cpu_seconds(Gazetteer),
        "load_peak_mb": peak / 1e6,
    }


def watching(texts: list[str], count: int) -> dict[str, float]:
    """Each watch has five terms and an exclusion, drawn from the stream's own words."""
    seen = Counter(word for text in texts for word in text.lower().split() if len(word) > 3)
    pool = [word for word, times in seen.items() if times > 1 and word.lstrip("#@").isalpha()]
    draw = random.Random(0)

    def terms(count: int) -> str:
        return json.dumps(draw.sample(pool, count), ensure_ascii=False)

    tables = [f"[w{n}]\nmatch = {terms(5)}\nexclude = {terms(1)}" for n in range(count)]
    with TemporaryDirectory() as folder:
        path = Path(folder, "watches.toml")
        path.write_text("\n".join(tables), encoding="utf-8")
        watches = Watches(path)
    seconds = cpu_seconds(lambda: watches.match(texts))
    return {
        f"{count}_watches_us_per_post": seconds / len(texts) * 1e6,
        f"{count}_watches_matched": sum(map(bool, watches.match(texts))) / len(texts),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder with geo/ and raw/")
    parser.add_argument("--half", choices=["held-out", "tuning"], default="held-out")
    args = parser.parse_args()
    reader = PayloadReader()
    with gzip.open(args.data / "raw" / "v1-sample-2019.jsonl.gz") as lines:
        posts = [item for line in lines for item in reader.read(line) if isinstance(item, Post)]
    figures = accuracy(users(args.data, args.half)) | locating(posts)
    for count in (1, 100, 500):
        figures |= watching([post.text for post in posts], count)
    print(json.dumps({name: round(value, 3) for name, value in figures.items()}, indent=2))


if __name__ == "__main__":
    main()
