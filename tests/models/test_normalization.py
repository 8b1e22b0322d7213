import random

import pytest

from moodwire.models import load
from moodwire.models.normalization import method_b, normalize


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("RT @ann_1: See https://t.co/x www.a.org", "USER_MENTION see URL URL"),
        ("#Happy start, art!", "happy start art"),
        ("sooooo T-shirt don't (really)...", "soo tshirt dont really"),
        ("a :) :-D ;) <3 &lt;3 xD", "a" + " EMO_POS" * 6),
        ("a :( :'( ):", "a" + " EMO_NEG" * 3),
        ("note:dinner xdisk", "note:dinner xdisk"),
        ("2day 😀 élan 電車 $5 café", "café"),
    ],
)
def test_method_b_normalizes_as_its_paper_says(text, words):
    assert method_b(text) == words.split()


@pytest.mark.parametrize(("name", "shown"), [("method-b", "EMO_NEG"), ("moodwire", ":(")])
def test_hidden_carriers_are_left_out_in_either_normalization(name, shown):
    batch = load().vocabulary.read(["a :) b", "c :("], hidden=[True, False])
    assert normalize(batch, name).joined() == ["a b", f"c {shown}"]


def test_any_text_gives_whole_words_that_begin_with_an_ascii_letter():
    rng, vocabulary = random.Random(0), load().vocabulary
    texts = [
        "".join(rng.choices("aB :)(-'#@.\n\0é電\ud83d😀&;", k=rng.randrange(30)))
        for _ in range(500)
    ]
    joined = normalize(vocabulary.read(texts), "method-b").joined()
    assert joined == [" ".join(method_b(text)) for text in texts]
    assert all(word[0].isascii() and word[0].isalpha() for word in " ".join(joined).split())


def test_an_entity_of_thousands_of_digits_is_an_unknown_character():
    text = f"good &#{'9' * 5000}; day"
    assert method_b(text) == ["good", "day"]
    starter = load()
    assert starter.score([text]) == starter.score(["good \ufffd day"])
