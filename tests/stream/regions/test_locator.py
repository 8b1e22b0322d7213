import json
import math
from pathlib import Path

import pycountry
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moodwire.models.errors import MoodwireError
from moodwire.stream.payloads import PayloadReader
from moodwire.stream.posts import Place, Post
from moodwire.stream.regions import Locator, locator
from moodwire.stream.regions.gazetteer import gazetteer


def code(**fields):
    region = Locator().locate(Post("hello", **fields))
    return region and (region.state or region.country)


PROFILES = {
    "FR": ["Paris", "PARIS 🥐", "Île-de-France"],
    "US-TX": ["Paris, TX", "paris tx", "Paris, Texas, USA", "Texas - Paris", "HTX"],
    "US-NY": ["NYC", "N.Y.C.", "Brooklyn, NY", "New York"],
    "US-IN": ["gary, in"],
    "US-IA": ["Runnells, IA"],
    "US-GA": ["Atlanta, Georgia"],
    "US-LA": ["Baton Rouge, LA"],
    "US-PA": ["Reading, PA"],
    "US-DC": ["Washington, D.C."],
    "US": ["USA", "U.S.A.", "living in USA", "Houston / Chicago"],
    "GE": ["Tbilisi, Georgia"],
    "CA-ON": ["London, Ontario", "Toronto"],
    "GB-ENG": ["London", "𝐋𝐨𝐧𝐝𝐨𝐧", "stuck in rainy London", "ÜT: 51.508932,-0.125107"],
    "GB-SCT": ["Glasgow", "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f"],
    "AU-WA": ["Perth, WA"],
    "AU-VIC": ["Melbourne, Victoria"],
    "BR-SP": ["São Paulo", "sao paulo - sp", "Sa\u0303o Paulo, Brasil"],
    "BR": ["🇧🇷", "Brasil"],
    "IN-MH": ["Mumbai", "मुंबई"],
    "JP-13": ["東京都渋谷区", "東京のどこか"],
    "KR": ["서울", "대한민국"],
    "TH": ["กรุงเทพมหานคร"],
    "SA": ["الرياض، المملكة العربية السعودية"],
    "RU": ["Москва"],
    "TR": ["İSTANBUL", "Türkiye"],
    None: [
        *["in my bed", "Earth", "Hogwarts", "Gotham City", "Paradise", "she/her", "somewhere"],
        *["reading a nice book", "follow me", "la", "#SF9", "布団の中", "", "  ", "✨"],
        *["Georgia", "London / Paris", "Austin, TX | Tokyo", "🇨🇦🇵🇭"],
    ],
}


@pytest.mark.parametrize(
    ("profile", "region"), [(text, region) for region, texts in PROFILES.items() for text in texts]
)
def test_a_profile_is_placed_unless_it_is_a_joke_or_ambiguous(profile, region):
    assert code(profile=profile) == region


@pytest.mark.parametrize(
    ("point", "region"),
    [
        ((2.35, 48.86), "FR"),
        ((-73.99, 40.75), "US-NY"),
        ((-74.17, 40.73), "US-NJ"),
        ((-106.44, 31.80), "US-TX"),
        ((-106.44, 31.69), "MX-CHH"),
        ((-3.18, 51.48), "GB-WLS"),
        ((78.48, 17.38), "IN-TS"),
        ((28.2, -29.6), "LS"),
        ((151.33, -33.89), "AU-NSW"),
        ((55.5, -21.1), "RE"),
        ((0, 0), None),
        ((-40, 30), None),
        ((200, 10), None),
        ((math.nan, 1), None),
    ],
)
def test_coordinates_follow_borders_and_reach_just_off_the_coast(point, region):
    assert code(point=point) == region


@pytest.mark.parametrize(
    ("place", "region"),
    [
        (Place("US", "city", "Austin, TX", (-97.93, 30.13, -97.58, 30.52)), "US-TX"),
        (Place("US", "country", "United States", (-179.2, 13.2, 179.9, 71.4)), "US"),
        (Place("GB", "country", "United Kingdom", (-2, 52, -2, 52)), "GB"),
        (Place("US", "admin", "Michigan, USA", (-90.4, 41.7, -82.1, 48.3)), "US-MI"),
        (Place("US", "poi", "Texas Roadhouse", (-83, 40, -83, 40)), "US-OH"),
        (Place("ca", "city", "Nowhere", (-97.9, 30.1, -97.5, 30.5)), "CA"),
        (Place(box=(144.6, -38.4, 145.5, -37.5)), "AU-VIC"),
        (Place(box=(-98.5, 39.8, -98.5, 39.8)), "US"),
        (Place(name="Lyon, France"), "FR"),
        (Place("<b>"), None),
    ],
)
def test_a_place_gives_a_state_only_where_it_is_sure(place, region):
    assert code(place=place) == region


def test_coordinates_come_before_the_place_and_the_place_before_the_profile():
    def source(**fields):
        region = Locator().locate(Post("hello", profile="Tokyo", **fields))
        return region.country, region.source

    assert source(point=(2.35, 48.86), place=Place("DE")) == ("FR", "coordinates")
    assert source(point=(0, 0), place=Place("DE")) == ("DE", "place")
    assert source(point=(0, 0), place=Place()) == ("JP", "profile")


def test_every_code_is_in_iso_3166_and_the_promised_countries_have_all_their_states():
    iso = {c.alpha_2 for c in pycountry.countries} | {s.code for s in pycountry.subdivisions}
    codes = set(gazetteer().titles)
    assert codes - iso == {"XK"}
    counts = {"US": 51, "CA": 13, "AU": 8, "BR": 27, "IN": 36, "GB": 4}
    assert {c: sum(code.startswith(f"{c}-") for code in codes) for c in counts} == counts


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.lists(st.sampled_from(["in", "LA", "東京", "Paris", ",", "🇧🇷", "1.234"]) | st.text()),
    st.none() | st.tuples(st.floats(), st.floats()),
    st.none() | st.builds(Place),
)
def test_any_post_gets_a_known_region_or_none(parts, point, place):
    assert code(profile=" ".join(parts), point=point, place=place) in {None, *gazetteer().titles}


def test_the_cache_of_profiles_is_bounded(monkeypatch):
    monkeypatch.setattr(locator, "CACHED_PROFILES", 10)
    finder = Locator()
    assert all(finder.locate(Post("", profile=f"Lyon {n}")) for n in range(35))
    assert len(finder._cache) <= 10


def square(name, lon, lat, reach):
    corners = [(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)]
    ring = [[lon + x * reach, lat + y * reach] for x, y in corners]
    geometry = {"type": "Polygon", "coordinates": [ring]}
    return {"type": "Feature", "properties": {"name": name}, "geometry": geometry}


def collection(*features):
    return json.dumps({"type": "FeatureCollection", "features": features}, ensure_ascii=False)


def test_a_users_regions_take_points_places_and_the_towns_of_profiles(tmp_path):
    path = tmp_path / "sales.geojson"
    text = collection(square("Île", 2.35, 48.86, 0.3), square("France", 2.35, 46.86, 4))
    path.write_text(text, encoding="utf-8-sig")
    finder = Locator(path)

    def custom(**fields):
        return finder.locate(Post("hello", **fields)).custom

    assert custom(point=(2.3, 48.8)) == custom(profile="Paris, France") == "Île"
    assert custom(place=Place("FR", "city", "Lyon", (4.7, 45.7, 4.9, 45.8))) == "France"
    assert custom(profile="France") is custom(profile="Paris, TX") is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "truncated"),
        (collection(), "no features"),
        (collection(square("", 0, 0, 1)), 'feature 1 needs a "name"'),
        (collection(square("a", 500_000, 4_000_000, 10)), "not in degrees"),
        (collection(square("a", 0, 0, 1) | {"geometry": None}), "no valid geometry"),
        (collection(*(square(n, 0, 0, 1) for n in range(501))), "over 500"),
    ],
    ids=range(6),
)
def test_a_bad_geojson_file_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(MoodwireError, match=cause):
        Locator(tmp_path / "bad.json")


def test_the_payload_cases_get_their_regions():
    lines = (Path(__file__).parents[1] / "payloads" / "cases.jsonl").read_text().splitlines()
    checked = 0
    for case in map(json.loads, lines):
        items = PayloadReader().read(json.dumps(case["payload"]).encode())
        posts = [item for item in items if isinstance(item, Post)]
        for post, expected in zip(posts, case["expect"], strict=True):
            for field in expected.keys() & {"country", "state"}:
                assert getattr(Locator().locate(post), field, None) == expected[field], case["kind"]
                checked += 1
    assert checked >= 14
