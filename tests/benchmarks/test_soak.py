import pytest

from benchmarks.soak import growth

SECONDS = range(1800)


def spiky(floor, peak):
    return [peak(t) if t % 150 < 20 else floor(t) for t in SECONDS]


def test_memory_that_settles_is_flat_however_it_spikes():
    assert growth("x", spiky(lambda t: min(200 + t, 600), lambda _: 1500)) == []


@pytest.mark.parametrize(
    ("samples", "level"),
    [
        (spiky(lambda t: 400 + t / 30, lambda _: 1500), "floor"),
        (spiky(lambda _: 400, lambda t: 1000 + t / 3), "peak"),
    ],
)
def test_a_leak_fails_the_soak(samples, level):
    [fault] = growth("x", samples)
    assert f"The {level} of x grew" in fault
