"""Reads every file of the data folder's raw/ and formats/, and checks what each holds.

    python -m benchmarks.formats --data DIR

The expected counts are those of the folder's README, or of its description of a file.
"""

import argparse
import sys
import time
from collections import Counter
from itertools import islice
from pathlib import Path

from moodwire.stream.files import read_records
from moodwire.stream.payloads import PayloadReader

KINDS = ("Post", "Deletion", "ignored", "Unreadable")
EXPECTED = {
    "raw/v1-sample-2011.jsonl.gz": (30_743, 440, 0, 0),
    "raw/v1-sample-2013.jsonl.gz": (8_290, 949, 0, 0),
    "raw/v1-sample-2015.jsonl.gz": (7_338, 961, 0, 0),
    "raw/v1-sample-2016.jsonl.gz": (8_136, 1_863, 0, 0),
    "raw/v1-sample-2019.jsonl.gz": (23_583, 73_634, 0, 0),
    "raw/v1-sample-2021.jsonl.gz": (3_173, 307, 0, 0),
    "raw/v1-emoticon-positive-2015.jsonl.gz": (5_000, 0, 0, 0),
    "raw/v1-emoticon-negative-2015.jsonl.gz": (5_000, 0, 0, 0),
    "raw/v1-uk-election-2015.jsonl.gz": (20_000, 0, 0, 0),
    "raw/v1-arabic-emoji-2018.jsonl.gz": (6_891, 0, 0, 0),
    "raw/v1-geo-stream.jsonl.gz": (1_820, 0, 13, 0),
    "raw/v1-geo-australia.jsonl.gz": (2_000, 0, 0, 0),
    "raw/v2-stream-australia.jsonl.gz": (1_716, 0, 0, 0),
    "raw/v2-twarc2-pages.jsonl.gz": (985, 0, 0, 0),
    "raw/v2-twarc2-flattened.jsonl.gz": (100, 0, 0, 0),
    # One of its 135 other events deletes a post.
    "raw/bluesky-jetstream.jsonl.gz": (17, 1, 134, 0),
    "raw/mastodon-statuses-2023.jsonl.gz": (1_040, 0, 0, 0),
    "raw/text-emoji-2023.jsonl.gz": (376_173, 0, 0, 0),
    "raw/flat-geo-us-2016.jsonl.gz": (5_010, 0, 0, 0),
    "raw/flat-geo-swiss-2016.jsonl.gz": (8_790, 0, 0, 0),
    "formats/testdata.manual.2009.06.14.csv": (498, 0, 0, 0),
    "formats/sentiment140.head200.csv": (200, 0, 0, 0),
    "formats/sentiment140.non-ascii.csv": (243, 0, 0, 0),
    "formats/v1-stream-2019.head.jsonl": (31, 29, 0, 0),
    "formats/v1-stream-geo-2018.head.jsonl": (30, 0, 0, 0),
    "formats/v1-control-messages.jsonl": (0, 2, 11, 0),
    "formats/v2-search-page-geo.jsonl": (2, 0, 0, 0),
    "formats/v2-stream-with-error.jsonl": (7, 0, 0, 1),
    "formats/v2-edited.jsonl": (1, 0, 0, 0),
    # The first of its three lines is empty.
    "formats/v2-compliance.jsonl": (0, 2, 0, 0),
    "formats/bluesky-jetstream.jsonl": (3, 0, 37, 0),
    "formats/mastodon-status.jsonl": (10, 0, 0, 0),
}


def count(path: Path) -> tuple[tuple[int, ...], float]:
    """How many of each kind, and the payload reader's microseconds of CPU a record."""
    counts: Counter[str] = Counter()
    read, records = PayloadReader().read, read_records(path)
    seconds = total = 0.0
    while raws := [record.raw for record in islice(records, 1000)]:
        start = time.process_time()
        found = list(map(read, raws))
        seconds, total = seconds + time.process_time() - start, total + len(raws)
        for items in found:
            counts.update([type(item).__name__ for item in items] or ["ignored"])
    return tuple(counts[kind] for kind in KINDS), seconds / total * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    data = parser.parse_args().data
    present = {f"{part}/{p.name}" for part in ("raw", "formats") for p in (data / part).iterdir()}
    wrong = 0
    print(f"{'file':42}{'posts':>8}{'deleted':>8}{'ignored':>8}{'dead':>8}{'µs each':>9}")
    for name in sorted(present | EXPECTED.keys()):
        counts, micros = count(data / name)
        note = "" if counts == EXPECTED.get(name) else f"  expected {EXPECTED.get(name)}"
        wrong += bool(note)
        print(f"{name:42}{''.join(f'{n:8}' for n in counts)}{micros:9.1f}{note}")
    if wrong:
        sys.exit(f"{wrong} files do not hold what they should.")
    print(f"All {len(present)} files hold what they should.")


if __name__ == "__main__":
    main()
