from datetime import UTC, datetime

import pytest

from moodwire.stream.payloads.limits import Refusal
from moodwire.stream.payloads.times import read_time


@pytest.mark.parametrize(
    "value",
    [
        "2019-07-23T10:30:00.000Z",
        "2019-07-23T12:30:00+02:00",
        " 2019-07-23 10:30 ",
        "2019-07-23 10:30:00 UTC",
        "2019-07-23 03:30:00 -0700",
        "2019/07/23 10:30",
        "Tue Jul 23 10:30:00 +0000 2019",
        "Tue Jul 23 03:30:00 PDT 2019",
        "Tue Jul 23 2019 12:30:00 GMT+0200 (Central European Summer Time)",
        "Tue, 23 Jul 2019 10:30:00 GMT",
        "July 23, 2019 10:30 AM",
        "23.07.2019 10:30",
        "7/23/19 10:30",
        1563877800,
        1563877800.0,
        "1563877800000",
        1563877800000000,
        1563877800000000000,
    ],
)
def test_every_spelling_gives_the_same_time_in_utc(value):
    time = read_time(value)
    assert (time, time.tzinfo) == (datetime(2019, 7, 23, 10, 30, tzinfo=UTC), UTC)


@pytest.mark.parametrize("value", ["03/07/2019", "3.7.19 10:30", "10:30 03-07-2019"])
def test_an_ambiguous_date_is_asked_for(value):
    with pytest.raises(Refusal, match="--date-order"):
        read_time(value)
    assert read_time(value, "day-first").month == 7
    assert read_time(value, "month-first").month == 3


def test_a_date_order_leaves_a_year_first_date_alone():
    assert read_time("2019/07/03", "day-first").month == 7


@pytest.mark.parametrize(
    "value",
    ["soon", "10:30", "July 2019", "43649", 12, True, [], 1e300, "2019-07-23 10:30 IST", "9" * 99],
)
def test_what_is_no_whole_date_is_refused(value):
    with pytest.raises(Refusal):
        read_time(value)
