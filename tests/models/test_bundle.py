import random
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moodwire.models import STARTER, archive, load
from moodwire.models.errors import MoodwireError

CASES = msgspec.json.Decoder().decode_lines(
    Path(__file__).with_name("text-cases.jsonl").read_bytes()
)


@pytest.fixture(scope="module")
def starter():
    return load()


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["kind"])
def test_the_starter_handles_a_known_kind_of_text(starter, case):
    (result,) = starter.score([case["text"]])
    if "same_as" in case:
        assert result.probs is not None
        assert result.probs == starter.score([case["same_as"]])[0].probs
    else:
        field = "label" if "label" in case else "auto_label"
        assert getattr(result, field) == case[field]


@pytest.mark.parametrize(
    "text", ["", "@ann", "12345 !!!", "Huomenna sataa lunta koko päivän", "დღეს კარგი ამინდია"]
)
def test_a_text_that_cannot_be_read_is_unknown_and_has_no_figures(starter, text):
    (result,) = starter.score([text])
    assert (result.label, result.score, result.grade, result.probs) == ("unknown", None, None, None)


def test_a_carrier_makes_any_language_readable(starter):
    assert starter.score(["დღეს კარგი ამინდია 😍"])[0].label == "positive"


def test_grades_rise_with_the_strength_of_feeling(starter):
    texts = [
        "worst service ever, I hate this awful company",
        "the meeting is on tuesday",
        "I love it, best day ever, so happy!!",
    ]
    assert [result.grade for result in starter.score(texts)] == [-2, 0, 2]


WORDS = ["good", "bad", "not", "train", ":)", "😡", "#sohappy", "今日は", "zzqx", "!", "@a"]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.lists(st.sampled_from(WORDS) | st.text(max_size=5)).map(" ".join), max_size=6))
def test_results_are_consistent_and_independent_of_the_batch(starter, texts):
    results = starter.score(texts)
    assert results == [starter.score([text])[0] for text in texts]
    for result in filter(lambda result: result.probs, results):
        probs = msgspec.structs.asdict(result.probs)
        assert sum(probs.values()) == pytest.approx(1, abs=2e-4)
        assert probs[result.label] == max(probs.values())
        assert result.score == pytest.approx(probs["positive"] - probs["negative"], abs=2e-4)
        assert (
            result.grade
            in {"negative": (-2, -1), "neutral": (0,), "positive": (1, 2)}[result.label]
        )


def test_one_string_is_refused_rather_than_scored_letter_by_letter(starter):
    with pytest.raises(TypeError, match="list of texts"):
        starter.score("good")


def test_an_explanation_leads_with_the_word_that_matters(starter):
    explanation = starter.explain("the food was terrible")
    with_it, without = starter.score(["the food was terrible", "the food was"])
    assert explanation.words[0] == (
        "terrible",
        pytest.approx(with_it.score - without.score, abs=2e-4),
    )
    assert set(explanation.members) == {"tfidf", "word2vec", "lstm", "cnn"}


def test_drift_judges_posts_with_their_carriers_hidden(starter):
    drift = starter.drift(["lovely day :)", "lovely day :(", "qzxv day"])
    assert msgspec.structs.astuple(drift) == (6, 1, 2, 1)


def test_the_starter_is_small_and_needs_no_training_library():
    assert STARTER.stat().st_size <= 25_000_000
    program = (
        "import sys; from moodwire.models import load; load().score(['hi']);"
        "print({'torch', 'gensim', 'sklearn'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_a_damaged_file_is_refused_or_reads_as_it_was_written(starter):
    parts = {"cnn": {"bias": starter.parts["cnn"]["out.bias"]}}
    data, rng = archive.pack(starter.manifest, parts), random.Random(0)
    refused = 0
    for at in range(len(data)):
        for damaged in (
            data[:at],
            data[:at] + bytes([data[at] ^ rng.randrange(1, 256)]) + data[at + 1 :],
        ):
            try:
                manifest, found = archive.unpack(damaged)
            except MoodwireError:
                refused += 1
            else:
                assert manifest == starter.manifest
                assert found["cnn"]["bias"].tolist() == parts["cnn"]["bias"].tolist()
    assert refused > len(data)


def test_a_later_format_and_a_missing_file_are_named(starter, tmp_path):
    path = tmp_path / "later.bundle"
    with pytest.raises(MoodwireError, match="No such file"):
        load(path)
    path.write_bytes(archive.pack(msgspec.structs.replace(starter.manifest, v=2), {}))
    with pytest.raises(MoodwireError, match="format 2"):
        load(path)


def test_unreadable_texts_change_no_score_beside_them(starter):
    texts = ["qzxv wkjq", "what a lovely day", "", "zzxq", "this is awful :(", "ምንም አይደለም"]
    together = starter.score(texts)
    assert [each.label == "unknown" for each in together] == [True, False, True, True, False, True]
    assert together == [starter.score([text])[0] for text in texts]
