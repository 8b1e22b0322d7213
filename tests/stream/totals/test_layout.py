import pytest

from moodwire.stream.totals.layout import region_named


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("us", "US"),
        ("Us-ca", "US-CA"),
        ("UNPLACED", "unplaced"),
        ("Custom:Old Town: east", "custom:Old Town: east"),
        ("*", "*"),
    ],
)
def test_only_a_custom_regions_name_keeps_its_letter_case(spelling, name):
    assert region_named(spelling) == name
