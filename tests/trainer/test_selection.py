import pytest

from moodwire.stream.totals.tally import language_of
from moodwire.trainer.settings import Selection


@pytest.mark.parametrize("tag", ["pt", "PT", "pt-BR", "pt_BR", "es", "ptx", None])
def test_a_language_selects_the_posts_that_the_totals_count_under_it(tag):
    assert Selection(language="pt").takes(None, tag) == (language_of(tag) == "pt")
