import unicodedata

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moodwire.models import characters
from moodwire.models.carriers import auto_labels, carriers
from moodwire.models.tokens import PICTURE, fingerprints, tokenize
from moodwire.models.vocabulary import STAND_INS, Vocabulary

seeded = settings(derandomize=True, deadline=None, max_examples=200)
PIECES = [*"aB1 _#@:;)(<3/'’-.\u200d\ufe0f😂🇫日ｶ\ud800\x00", "http://", "www.", "&amp;", "rt"]
texts = st.one_of(st.text(), st.lists(st.sampled_from(PIECES), max_size=30).map("".join))


def cut(text):
    return tokenize([text]).strings()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("RT @ann @bob.bsky.social: Hi!!!!", "rt @user : hi !!"),
        ("see:https://t.co/a:)b and www.example.org", "see : http and http"),
        ("ann@example.org", "ann @ example . org"),
        ("Soooo GOOD", "soo good"),
        ("don’t can`t l'amour", "don't can't l' amour"),
        ("#NBADraft2019 #so_tired", "# nba draft 2019 # so tired"),
        ("ok :-))) <333 T_T", "ok :) <3 t_t"),
        ("Source:(AP) 2<3 C:\\ (so):", "source : ( ap ) 2 < 3 c : \\ ( so ) :"),
        ("🤦🏽‍♂️😂😂😂😂🇫🇷🇩🇪", "🤦 😂 😂 🇫🇷 🇩🇪"),
        ("ＡＢＣ今日はgood", "abc 今日は good"),
        ("İyi STRAßE", "iyi strasse"),
        ("جمـــيلٌ", "جميل"),
        ("अच्छा दिन", "अच्छा दिन"),
    ],
)
def test_texts_are_cut_into_normalized_tokens(text, expected):
    assert cut(text) == expected.split(" ")


@seeded
@given(st.lists(texts, max_size=5))
def test_a_text_has_the_same_tokens_alone_and_in_a_batch(batch):
    tokens = tokenize(batch)
    alone = [cut(text) for text in batch]
    assert tokens.strings() == [token for some in alone for token in some]
    assert np.diff(tokens.offsets).tolist() == list(map(len, alone))


@seeded
@given(texts)
def test_tokens_are_never_empty_and_hold_no_white_space(text):
    assert all(token and token.split() == [token] for token in cut(text))


@seeded
@given(st.text(st.characters(categories=["L", "Zs"])))
def test_the_unicode_form_makes_no_difference(text):
    assert cut(unicodedata.normalize("NFD", text)) == cut(text)


def test_a_fingerprint_sees_only_words_and_numbers():
    same, *others = fingerprints(["RT @a: Good day! :) http://x.y", "good day", "day good"])
    assert [same == other for other in others] == [True, False]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("#bestdayever", "<mark> best day ever"),
        ("#qzxqzx", "<mark> <tag>"),
        ("bestest", "best"),
        ("今日は雨雪", "今日 は 雨 <run>"),
        ("42 zzz", "<number> <word>"),
    ],
)
def test_a_vocabulary_splits_what_it_does_not_know_whole(text, expected):
    words = [*STAND_INS, "day", "best", "ever", "be", "st", "今", "日", "は", "雨", "今日"]
    ones = np.ones((len(words), 8), np.float32)
    ids = Vocabulary.of(words, np.ones(len(words), bool), ones).encode(tokenize([text])).ids
    assert [words[word] for word in ids] == expected.split()


def test_every_carrier_is_one_token_and_labels_by_its_weight():
    for token, side, weight in carriers():
        tokens = tokenize([token])
        assert (tokens.strings(), tokens.kinds.tolist()) == ([token], [PICTURE])
        (label,) = auto_labels([f"the bus {token}"])
        if weight:
            assert label.label == ("positive" if side > 0 else "negative")
            assert label.weight == pytest.approx(weight)
        else:
            assert label is None


def test_a_noisy_carrier_gives_no_label_but_blocks_the_other_side():
    alone, against, along = auto_labels(["the bus 😂", "the bus 😂 😞", "the bus 😂 😊"])
    assert (alone, against, along.label) == (None, None, "positive")


def test_the_folds_that_are_filled_in_at_the_start_are_those_that_would_be_worked_out():
    points = characters._OWN_FOLDS.tolist()
    assert characters._FOLDS[points, 0].tolist() == [
        characters._fold_one(chr(p))[0] for p in points
    ]
    assert all(len(characters._fold_one(chr(point))) == 1 for point in points)
