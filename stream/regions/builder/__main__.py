"""python -m moodwire.stream.regions.builder FOLDER, where Natural Earth's shapefiles lie."""

import argparse
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import babel
import msgspec
import numpy as np
from numpy.typing import NDArray

from moodwire.stream.regions import gazetteer
from moodwire.stream.regions.builder import areas
from moodwire.stream.regions.builder.names import Meanings, Names
from moodwire.stream.regions.builder.trust import Trust, likely

MAP = gazetteer.PATH.parent.parent / "page" / "static" / "map.json"


def build(folder: Path) -> None:
    provinces = areas.read_provinces(folder)
    codes = sorted({"", *(p.region for p in provinces), *(p.region[:2] for p in provinces)})
    numbers = {code: number for number, code in enumerate(codes)}
    titles = {p.region: p.fields["name"] for p in provinces}
    titles |= {code: name for name, code in areas.NATIONS.items()} | {"MX-CMX": "Mexico City"}
    titles |= babel.Locale("en").territories
    starts, run_regions = areas.rasterize(provinces, numbers)

    countries = [fields for fields, _ in areas.read_layer(folder, "admin_0_countries")]
    countries.sort(key=lambda country: country["POP_EST"])
    names = Names(
        {
            c["ISO_A2_EH"]: c["GDP_MD"] * 1e6 / c["POP_EST"]
            for c in countries
            if c["GDP_MD"] > 0 < c["POP_EST"]
        }
    )
    names.add_towns(gazetteer.Borders(starts.data, run_regions.data), codes)
    names.add_provinces(provinces)
    names.add_countries(codes)
    names.add_extras()
    trust = Trust(names)

    keys = sorted(names.meanings)
    longest: dict[str, int] = {}
    for head, *rest in (key.split() for key in keys if " " in key):
        longest[head] = max(longest.get(head, 0), len(rest) + 1)
    readings = [_readings(names.meanings[key]) for key in keys]
    points = [point or (0, 0) for found in readings for point in found.values()]
    lons, lats = np.rint(np.array(points) * gazetteer.CELLS_PER_DEGREE).astype(np.int16).T
    likeliest, trusts = [likely(names.meanings[key]) for key in keys], list(map(trust.of, keys))
    vouching = [
        sorted({r for r, point in names.meanings[key] if not point or (level and r == best)} - {""})
        for key, best, level in zip(keys, likeliest, trusts, strict=True)
    ]

    def numbered(regions: Iterable[str]) -> NDArray[np.uint16]:
        return np.array([numbers[region] for region in regions], np.uint16)

    np.savez_compressed(
        gazetteer.PATH,
        version=gazetteer.VERSION,
        codes=_lines(codes),
        titles=_lines(titles.get(code, "") for code in codes),
        names=_lines(keys),
        heads=_lines(longest),
        longest=np.array(list(longest.values()), np.uint8),
        likely=numbered(likeliest),
        trust=np.array(trusts, np.uint8),
        counts=np.array([0, *map(len, readings)], np.uint8),
        readings=numbered(chain.from_iterable(readings)),
        lons=lons,
        lats=lats,
        area_counts=np.array([0, *map(len, vouching)], np.uint8),
        areas=numbered(chain.from_iterable(vouching)),
        run_lengths=np.diff(starts, prepend=0).astype(np.uint32),
        run_regions=run_regions,
    )
    shapes = areas.outlines(provinces)
    MAP.write_bytes(
        msgspec.json.encode({"v": 1, "names": {c: titles[c] for c in codes[1:]}, "shapes": shapes})
    )
    print(f"{len(keys):,} names of {len(codes) - 1} regions in {gazetteer.PATH}, and {MAP}")


def _readings(meanings: Meanings) -> dict[str, gazetteer.Point | None]:
    """The weightiest meaning in each region, and the weightiest of those first."""
    found: dict[str, gazetteer.Point | None] = {}
    for region, point in sorted(meanings, key=meanings.__getitem__, reverse=True):
        found.setdefault(region, point)
    return found


def _lines(lines: Iterable[str]) -> NDArray[np.uint8]:
    return np.frombuffer("\n".join(lines).encode(), np.uint8)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    build(parser.parse_args().folder)
