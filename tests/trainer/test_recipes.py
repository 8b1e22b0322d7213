"""Every recipe behind the one member protocol, and each form held to the library that trains it."""

import gzip
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from gensim.models import KeyedVectors
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.tree import DecisionTreeClassifier
from torch import nn
from xgboost import XGBClassifier

from moodwire.models.bundle import Bundle
from moodwire.models.errors import MoodwireError
from moodwire.models.members.deep import Deep, Network, Shape, dropped
from moodwire.models.ngrams import Ngrams
from moodwire.models.sentiment import CLASSES
from moodwire.models.tokens import tokens_of_words
from moodwire.trainer.ensemble import Ensemble
from moodwire.trainer.fit import assemble, fit
from moodwire.trainer.lessons import Lessons, certain
from moodwire.trainer.recipes.catalogue import RECIPES
from moodwire.trainer.recipes.core.together import CORE
from moodwire.trainer.recipes.ngrams import matrix_of
from moodwire.trainer.recipes.recipe import Material, no_words
from moodwire.trainer.recipes.vectors import word_vectors

POLAR = ("negative", "positive")
SMALL = {
    "xgboost": {"trees": 100, "rate": 0.5},
    "mlp": {"hidden": 32, "epochs": 8, "rate": 0.02},
    "deep-cnn": {"filters": [32, 16], "length": 16, "hidden": 32, "rate": 0.003, "epochs": 6},
    "kim-cnn": {"filters": [16], "length": 16, "rate": 0.005, "epochs": 5},
    "deep-lstm": {"units": 16, "rate": 0.01, "epochs": 5},
    # The invented words of mood all stand in the same contexts, so their vectors hardly differ.
    "word2vec-maxent": {"pooling": "sum", "c": 1e4},
    "word2vec-svm": {"c": 1e6},
    "cnn-svm": {"network": "base"},
    "word-counts": {"positive": "good.txt", "negative": "bad.txt"},
}


@pytest.fixture(scope="module", autouse=True)
def _one_thread():
    torch.set_num_threads(1)


def taught(write, moods, each=120):
    labels = [mood for mood in moods for _ in range(each)]
    return Lessons.of([text for mood in moods for text in write.texts(mood, each)], certain(labels))


def noisy(write, moods):
    """With a third of the labels drawn anew, so that trees grow deep and no probability is 1."""
    lessons, random = taught(write, moods), np.random.default_rng(0)
    changed = random.random((len(lessons), 1)) < 1 / 3
    return Lessons.of(
        lessons.texts, np.where(changed, random.permutation(lessons.targets), lessons.targets)
    )


def trained(lessons, name, folder):
    (folder / "good.txt").write_text(
        "; a comment\ngreat\nlovely\nwonderful\namazing\nbrilliant\ngood"
    )
    (folder / "bad.txt").write_text("awful\r\nterrible\r\nhorrible\r\nsad\r\ndisgusting\r\nbad\r\n")
    members = {"base": {"recipe": "kim-cnn", **SMALL["kim-cnn"]}} if name == "cnn-svm" else {}
    ensemble = Ensemble.of({"members": members | {name: SMALL.get(name, {})}}, folder)
    return fit(lessons, None, ensemble=ensemble)


def served(fitted, texts):
    return assemble({"it": fitted}, no_words(), 0).probs(texts)


@pytest.mark.parametrize("moods", [POLAR, CLASSES], ids=["two", "three"])
@pytest.mark.parametrize("name", [*RECIPES, *CORE])
def test_every_recipe_is_fitted_saved_loaded_and_scores(name, moods, write, tmp_path):
    bundle = trained(taught(write, moods), name, tmp_path)
    loaded, exam = Bundle.from_bytes(bundle.to_bytes()), taught(write, moods, 30)
    probs = loaded.member_probs(exam.texts)[name]
    np.testing.assert_array_equal(probs, bundle.member_probs(exam.texts)[name])
    np.testing.assert_allclose(probs.sum(axis=1), 1, atol=1e-4)
    assert exam.accuracy(probs) > (0.66 if name == "word-counts" else 0.9)

    odd = ["", "🙂", "qzxv", "\ud83d", "電車", "so good " * 300]
    together = loaded.score([*odd, *exam.texts])
    assert [each.label for each in together[:3:2]] == ["unknown", "unknown"]
    for text, beside in zip([*odd, *exam.texts[:3]], together, strict=False):
        assert loaded.score([text])[0].score == pytest.approx(beside.score, abs=2e-4)
    assert loaded.score([]) == []
    assert name in loaded.explain(exam.texts[0]).members


def test_the_manuals_new_recipe_works(write, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "ensembles.md").read_text("utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], found := {})
    monkeypatch.setitem(RECIPES, "ridge", found["Ridge"])
    for moods in (POLAR, CLASSES):
        exam, bundle = taught(write, moods, 30), trained(taught(write, moods), "ridge", tmp_path)
        assert exam.accuracy(bundle.probs(exam.texts)) > 0.9


@pytest.mark.parametrize("moods", [POLAR, ("neutral", "positive"), CLASSES])
@pytest.mark.parametrize("values", ["presence", "tfidf"])
@pytest.mark.parametrize(
    ("name", "settings", "model"),
    [
        ("naive-bayes", {}, MultinomialNB()),
        ("maxent", {}, LogisticRegression(max_iter=500)),
        ("decision-tree", {}, DecisionTreeClassifier(max_depth=25, random_state=0)),
        ("random-forest", {}, RandomForestClassifier(10, random_state=0)),
        (
            "xgboost",
            {"trees": 8, "sampled": 1},
            XGBClassifier(
                n_estimators=8, max_depth=25, eta=0.1, tree_method="exact", base_score=0.5
            ),
        ),
    ],
)
def test_a_form_gives_what_its_library_gives(name, settings, model, values, moods, write):
    material = Material(noisy(write, moods))
    fitted = RECIPES[name](values=values, **settings).fit(material)
    ngrams, exam = Ngrams.load(fitted.arrays), Material(taught(write, moods, 40))
    classes, labels = np.unique(material.labels, return_inverse=True)
    model = clone(model).fit(
        matrix_of(ngrams, material.tokens("moodwire")), labels, sample_weight=material.weights
    )
    expected = model.predict_proba(matrix_of(ngrams, exam.tokens("moodwire")))
    np.testing.assert_allclose(served(fitted, exam.lessons.texts)[:, classes], expected, atol=1e-4)


def test_tfidf_rows_are_scikit_learns(write):
    material = Material(taught(write, POLAR))
    fitted = RECIPES["maxent"](values="tfidf", n=3, features=100_000).fit(material)
    ours = matrix_of(Ngrams.load(fitted.arrays), material.tokens("moodwire"))
    vectorizer = TfidfVectorizer(token_pattern=r"\S+", ngram_range=(1, 3), sublinear_tf=True)
    theirs = vectorizer.fit_transform(material.lessons.texts)
    assert ours.shape == theirs.shape
    np.testing.assert_allclose((ours @ ours.T).toarray(), (theirs @ theirs.T).toarray(), atol=1e-5)


@pytest.mark.parametrize(("features", "kept"), [((5, 7), 12), (9, 9)])
def test_only_the_commonest_ngrams_are_kept(features, kept, write):
    fitted = RECIPES["naive-bayes"](features=features).fit(Material(taught(write, POLAR)))
    assert len(fitted.arrays["keys"]) == kept
    assert tokens_of_words([["was"]]).keys[0] in fitted.arrays["keys"]


@pytest.mark.parametrize(
    "body", [{"filters": (6, 5, 4), "flatten": True}, {"filters": (4,), "widths": (2, 3, 5)}]
)
def test_convolutions_equal_torchs_own_on_padded_texts(body):
    torch.manual_seed(0)
    sizes = {"length": 12, "dimensions": 7, "hidden": 3, "input_dropout": 0, "dropout": 0}
    shape = Shape(normalization="moodwire", **sizes, **body)
    ours, vectors = Network(shape).body, torch.randn(20, 7)
    vectors[0] = 0
    ids = torch.randint(1, 20, (13, 12)) * (torch.arange(12) < torch.arange(13)[:, None])
    values = vectors[ids].transpose(1, 2)
    for layer in ours.layers:
        length, outputs = values.shape[2] - max(shape.widths) + 1, []
        for each, width in zip(layer, shape.widths, strict=True):
            weights = each.weight.unflatten(1, (width, -1)).transpose(1, 2)
            outputs.append(nn.functional.conv1d(values, weights, each.bias)[..., :length])
        values = torch.cat(outputs, 1).relu()
    expected = values.transpose(1, 2).flatten(1) if shape.flatten else values.amax(2)
    torch.testing.assert_close(ours(vectors, ids), expected)


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    kept = dropped(torch.ones(999, 201), 0.4, training=True)
    assert (kept == 0).float().mean() == pytest.approx(0.4, abs=0.01)
    assert kept.mean() == pytest.approx(1, abs=0.01)


def test_a_tie_of_word_counts_is_positive(write, tmp_path):
    bundle = trained(taught(write, POLAR, 5), "word-counts", tmp_path)
    texts = ["great but awful", "bad bad good", "comment", "the bus"]
    assert bundle.probs(texts).argmax(axis=1).tolist() == [2, 0, 2, 2]


@pytest.mark.parametrize("name", ["glove.txt", "glove.txt.gz", "word2vec.txt", "word2vec.bin"])
def test_embeddings_start_from_a_file_and_static_ones_stay(name, write, tmp_path):
    given, file = KeyedVectors(3), tmp_path / name
    given.add_vectors(["elsewhere", "awful"], np.array([[9, 9, 9], [1, -0.5, 0.25]], np.float32))
    given.save_word2vec_format(str(file), binary=".bin" in name, write_header="glove" not in name)
    assert name[-2:] != "gz" or gzip.decompress(file.read_bytes())
    for embeddings, stays in (("static", True), ("non-static", False)):
        recipe = RECIPES["deep-lstm"](vectors=file, embeddings=embeddings, units=4, rate=0.05)
        member = Deep(recipe.fit(Material(taught(write, POLAR, 40))).arrays, no_words())
        row = 2 + member.keys.searchsorted(tokens_of_words([["awful"]]).keys[0])
        assert np.allclose(member.vectors[row], [1, -0.5, 0.25], atol=0.005) == stays


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a GloVe"),
        (b"text,label\nfine,1\n", "not a GloVe|none of the posts"),
        (b"was 1 2\nthe 1\nbus 1 2 3\n", "not a GloVe"),
        (b"2 3\nwas \xff\xfe\x00\x01", "not a GloVe"),
        (b"elsewhere 1 2\n", "none of the posts' words"),
    ],
)
def test_a_wrong_file_of_vectors_is_named(content, cause, write, tmp_path):
    (tmp_path / "vectors.txt").write_bytes(content)
    material = Material(taught(write, POLAR, 5))
    keys = np.unique(material.tokens("moodwire").keys)
    with pytest.raises(MoodwireError, match=f"vectors.txt.*({cause})"):
        word_vectors(material, "moodwire", keys, tmp_path / "vectors.txt")
