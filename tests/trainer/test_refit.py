import pytest
from msgspec.structs import replace

from moodwire.models.store import Store
from moodwire.trainer.examples import Example
from moodwire.trainer.refit import refit


@pytest.fixture
def store(tmp_path):
    return Store(str(tmp_path))


def run(store, examples, sample=list, **options):
    return refit(store, examples, sample, min_new=500, **options)


def labels(store, *texts):
    return [sentiment.label for sentiment in store.load_serving().score(texts)]


def test_nothing_is_fitted_until_enough_is_new(store, write):
    seen = [replace(post, new=False) for post in write.slang()]
    verdict = run(store, write.honest(100) + seen)
    assert verdict.outcome == "skipped"
    assert "200 posts' worth, of 500" in verdict.reason


def test_a_pinned_model_is_left_alone(store, write):
    store.use(None)
    verdict = run(store, write.slang())
    assert (verdict.outcome, store.history()) == ("skipped", [])
    assert "pinned" in verdict.reason


def test_flipped_labels_are_refused(store, write):
    verdict = run(
        store, write.posts("positive", 400, "negative") + write.posts("negative", 400, "positive")
    )
    assert (verdict.outcome, store.serving()) == ("rejected", None)
    assert "flipped" in verdict.reason


def test_flipped_labels_hidden_among_a_true_gain_are_caught_by_the_gate(store, write):
    flipped = write.posts("positive", 500, "negative") + write.posts("negative", 500, "positive")
    honest = write.posts("positive", 600, ["happy"]) + write.posts("negative", 600, ["miserable"])
    verdict = run(store, flipped + honest + write.slang(200))
    changes = {figure.check: figure.change for figure in verdict.figures}
    assert (changes["agreement"], changes["sides"]) == ("gain", "loss")
    assert (verdict.outcome, store.serving()) == ("rejected", None)


def test_a_stream_of_one_class_is_not_learned(store, write):
    seen = [replace(post, new=False) for post in write.honest(400)]
    verdict = run(store, write.posts("positive", 900, "neutral") + seen)
    assert (verdict.outcome, store.serving()) == ("skipped", None)
    assert "one class" in verdict.reason


def test_corrections_teach_neutral(store, write):
    texts = [write.text(["a killer whale"]) for _ in range(30)]
    assert "neutral" not in labels(store, *[f"{text}, dead tired" for text in texts[:3]])
    corrections = [Example(f"{text}, dead tired", "neutral", human=True) for text in texts]
    plain = [
        text for mood in ("negative", "neutral", "positive") for text in write.texts(mood, 200)
    ]
    verdict = run(store, corrections, lambda: plain)
    assert verdict.outcome == "promoted", verdict.reason
    assert labels(store, corrections[0].text, "this is awful") == ["neutral", "negative"]


def test_a_candidate_is_dropped_if_the_user_chose_a_model_meanwhile(store, write):
    def pin():
        store.use(None)
        return []

    verdict = run(store, write.slang(300), pin)
    assert (verdict.outcome, store.history()) == ("skipped", [])
    assert "while this one was being fitted" in verdict.reason


def test_a_model_from_nothing_has_two_classes_and_goes_on_learning(store, write):
    first = write.honest(300)
    assert run(store, first, from_nothing=True).outcome == "promoted"
    base = store.serving()
    assert (store.manifest(base).parent, store.base(base)) == (None, base)
    assert labels(store, "lunch was lovely", "lunch was awful") == ["positive", "negative"]
    assert labels(store, "lunch today :)", "lunch today :(") == ["positive", "negative"]
    assert "neutral" not in labels(store, *write.texts("neutral", 20))

    verdict = run(
        store, write.slang(300) + [replace(p, new=False) for p in first], from_nothing=True
    )
    assert verdict.outcome == "promoted", verdict.reason
    assert (store.manifest(verdict.model).parent, store.base(verdict.model)) == (base, base)
    assert labels(store, "lunch was zorbly", "lunch was grexish") == ["positive", "negative"]
