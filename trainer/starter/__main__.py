"""Rebuild the carrier table and the starter bundle in place, from public data."""

import argparse
from pathlib import Path

import platformdirs

from moodwire.models import STARTER
from moodwire.models.carriers import TABLE
from moodwire.models.errors import MoodwireError
from moodwire.trainer.starter.build import build
from moodwire.trainer.starter.carrier_table import build_carriers, write_carriers


def main() -> None:
    parser = argparse.ArgumentParser("python -m moodwire.trainer.starter", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="see docs/model-card.md")
    parser.add_argument(
        "--work",
        type=Path,
        default=platformdirs.user_cache_path("moodwire") / "starter",
        help="where the teachers and their labels are kept between builds",
    )
    options = parser.parse_args()
    try:
        write_carriers(build_carriers(options.data), TABLE)
        bundle = build(options.data, options.work)
    except MoodwireError as error:
        raise SystemExit(str(error)) from error
    STARTER.write_bytes(bundle.to_bytes())
    print(f"Wrote {bundle.version} to {STARTER}")


if __name__ == "__main__":
    main()
