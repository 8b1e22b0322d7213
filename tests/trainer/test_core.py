import random
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
import torch

from moodwire.models.bundle import Bundle
from moodwire.models.errors import MoodwireError
from moodwire.models.members import load_member
from moodwire.models.members.layers import COMMON_WORDS
from moodwire.models.sentiment import CLASSES
from moodwire.models.tokens import tokenize
from moodwire.models.vocabulary import STAND_INS, Vocabulary
from moodwire.trainer.fit import fit
from moodwire.trainer.lessons import Lessons, certain
from moodwire.trainer.recipes.core import linear, words
from moodwire.trainer.recipes.core.networks import NETWORKS, VECTOR_SIZE, Networks
from moodwire.trainer.recipes.core.together import CORE

FILLERS = ["the", "bus", "was", "today", "my", "lunch", "so", "電車が", "#citylife", "!"]


def invented(cues, count=600):
    rng = random.Random(0)
    labels = [rng.choice(CLASSES) for _ in range(count)]
    texts = [
        " ".join(rng.sample([*rng.sample(FILLERS, 4), cues[CLASSES.index(label)]], 5))
        for label in labels
    ]
    return Lessons.of(texts, certain(labels))


@pytest.fixture(scope="module", autouse=True)
def _one_thread():
    torch.set_num_threads(1)


@pytest.fixture(scope="module")
def lessons():
    return invented(["awful", "scheduled", "lovely"])


@pytest.fixture(scope="module")
def bundle(lessons):
    return fit(lessons, None)


@pytest.mark.parametrize("name", NETWORKS)
def test_a_kernel_gives_what_torch_gives_for_common_and_rare_words(name):
    rng = np.random.default_rng(0)
    known = [
        *STAND_INS,
        *(f"w{n:b}".replace("0", "ab").replace("1", "cd") for n in range(COMMON_WORDS + 500)),
    ]
    vectors = rng.normal(size=(len(known), VECTOR_SIZE)).astype(np.float32)
    vocabulary = Vocabulary.of(known, np.ones(len(known), bool), vectors)
    texts = [" ".join(rng.choice(known[7:300] + known[-300:], size)) for size in (1, 2, 3, 9, 200)]
    texts += [" ".join(rng.choice(known[7:300] + known[-300:], 1 + n % 7)) for n in range(60)]
    batch = vocabulary.encode(tokenize(texts))
    assert batch.ids.min() < COMMON_WORDS < batch.ids.max()
    networks = Networks(vectors, None, seed=0)
    with torch.no_grad():
        networks.networks[name].out.weight *= 5
        inputs = torch.from_numpy(vocabulary.vectors()[batch.ids])
        logits = [networks.networks[name](inputs[None, a:b]) for a, b in pairwise(batch.offsets)]
    member = load_member(name, networks.arrays()[name], vocabulary)
    np.testing.assert_allclose(member.probs(batch), torch.cat(logits).softmax(1), atol=2e-4)
    # Kernels work on several words and texts at once, and none may leave a trace in another.
    alone = {text: member.probs(vocabulary.read([text]))[0] for text in ["", *texts]}
    for size in range(40):
        some = rng.choice([*[""] * 20, *texts], size).tolist()
        together = member.probs(vocabulary.read(some))
        assert together.tolist() == [alone[text].tolist() for text in some]


def test_the_linear_kernels_give_what_scikit_learn_gives(lessons, bundle):
    vocabulary = bundle.vocabulary
    batch = vocabulary.encode(tokenize([*lessons.texts[:50], "lovelyish awful awful", ""]))

    model, idf = linear.fit_tfidf(lessons.tokens(), lessons.targets, lessons.weights, None, 0.1, 0)
    served = load_member("tfidf", linear.tfidf_arrays(model, idf), vocabulary).probs(batch)
    expected = model.predict_proba(linear.tfidf_matrix(batch.tokens, idf))
    np.testing.assert_allclose(served, expected, atol=0.01)  # weights are stored in one byte

    means = linear.mean_vectors(batch, vocabulary.vectors())
    model = linear.fit_word2vec(means[:50], lessons.targets[:50], lessons.weights[:50], 0)
    served = load_member("word2vec", linear.word2vec_arrays(model), vocabulary).probs(batch)
    np.testing.assert_allclose(served, model.predict_proba(means), atol=1e-5)


@pytest.mark.parametrize("name", CORE)
def test_every_member_learns_is_saved_and_learns_new_words(bundle, name):
    saved = Bundle.from_bytes(bundle.to_bytes())
    old = ["my lunch was awful", "my lunch was scheduled", "my lunch was lovely"]
    assert saved.member_probs(old)[name].argmax(axis=1).tolist() == [0, 1, 2]

    tuned = fit(invented(["grotty", "listed", "ace"]), saved)
    new = ["my lunch was grotty", "my lunch was listed", "my lunch was ace"]
    assert tuned.member_probs(new)[name].argmax(axis=1).tolist() == [0, 1, 2]
    assert tuned.manifest.parent == bundle.version
    assert {"ace", "lovely"} <= set(tuned.vocabulary.words())


def test_hidden_carriers_never_reach_a_recipe():
    lessons = Lessons.of(["a :) b", "c :)"], certain(["positive"] * 2), hidden=[True, False])
    assert lessons.tokens().strings() == ["a", "b", "c", ":)"]
    assert lessons.tokens().offsets.tolist() == [0, 2, 4]


def test_lessons_without_words_are_refused():
    with pytest.raises(MoodwireError, match="nothing to learn"):
        fit(Lessons.of([":)"], certain(["positive"]), hidden=True), None)


def test_a_full_vocabulary_drops_its_last_unused_words_for_new_ones(monkeypatch):
    old = [*STAND_INS, "common", "unused", "rare"]
    start = Vocabulary.of(old, np.ones(len(old), bool), np.ones((len(old), 8), np.float32))
    monkeypatch.setattr(words, "MOST_WORDS", len(old))
    known, _ = words.choose_words(Counter(new=5, rare=1, once=1), 5, start)
    assert known == [*STAND_INS, "common", "rare", "new"]
