import random
import time

import pytest

from moodwire.models.errors import MoodwireError
from moodwire.stream.records import Labeled
from moodwire.trainer.corpus import Corpus
from moodwire.trainer.examples import hold_out_texts
from moodwire.trainer.settings import Selection, TrainerSettings

HOUR = 3600


@pytest.fixture
def path(tmp_path):
    return tmp_path / "corpus.sqlite"


def opened(path, selection=Selection(), retention=24 * HOUR, **settings):
    return Corpus(path, TrainerSettings(**settings), selection, retention)


def add(corpus, text, label="positive", by="auto", age=0, **fields):
    with corpus.changing():
        corpus.add([(Labeled(text=text, label=label, by=by, **fields), time.time() - age)])


def texts(corpus):
    return [example.text for example in corpus.examples()]


def test_copies_of_a_text_count_once(path):
    corpus = opened(path)
    for text in ("Nice day :)", "nice   DAY!!! 😊 https://example.org/a", "RT @ann: nice day :)"):
        add(corpus, text)
    assert texts(corpus) == ["Nice day :)"]


def test_a_text_and_its_copies_are_held_out_together():
    originals = [f"post number {n}" for n in range(2000)]
    _, held = hold_out_texts(originals)
    _, copies = hold_out_texts([f"@ann {text.upper()} :)" for text in originals])
    assert copies == [f"@ann {text.upper()} :)" for text in held]
    assert 150 < len(held) < 250


def test_an_author_is_capped_and_the_rest_is_counted(path):
    corpus = opened(path, author_cap=3)
    for n in range(10):
        add(corpus, f"flood {n}", author="loud")
    add(corpus, "one post", author="quiet")
    assert (len(texts(corpus)), corpus.capped()) == (4, 7)


def test_each_class_keeps_its_newest_half(path):
    corpus = opened(path, corpus_size=4)
    add(corpus, "rare", "negative", age=100)
    for n in range(5):
        add(corpus, f"common {n}", age=50 - n)
    corpus.trim()
    assert texts(corpus) == ["common 4", "common 3", "rare"]


@pytest.mark.parametrize("by", ["auto", "human"])
@pytest.mark.parametrize("deletion_first", [False, True])
def test_a_deleted_post_leaves_no_trace_whichever_arrives_first(path, by, deletion_first):
    corpus = opened(path)
    steps = [lambda: add(corpus, "regretted words", by=by, id="7"), lambda: corpus.delete(["7"])]
    for step in steps[:: -1 if deletion_first else 1]:
        step()
    assert texts(corpus) == []
    assert all(b"regretted" not in file.read_bytes() for file in path.parent.iterdir())


def test_auto_labelled_text_expires_and_corrections_stay(path):
    corpus = opened(path)
    add(corpus, "stale words", age=2 * HOUR)
    add(corpus, "fresh words")
    add(corpus, "a correction", "neutral", "human", age=900 * HOUR)
    add(corpus, "expired on arrival", age=25 * HOUR)
    assert len(texts(corpus)) == 3
    assert texts(opened(path, retention=HOUR)) == ["a correction", "fresh words"]
    assert b"stale words" not in path.read_bytes()


def test_the_latest_correction_overrules_other_labels(path):
    corpus = opened(path)
    add(corpus, "sick beat :(", "negative")
    add(corpus, "sick beat", "neutral", "human", age=20)
    add(corpus, "sick beat", "positive", "human", age=10)
    add(corpus, "sick beat", "neutral", "human", age=20)
    assert [(e.label, e.human) for e in corpus.examples()] == [("positive", True)]


def test_posts_offsets_and_what_is_new_survive_a_restart(path):
    corpus = opened(path)
    add(corpus, "before", age=5)
    corpus.examples()
    add(corpus, "during the refit")
    corpus.mark_seen()
    corpus.move("labeled", {0: 12})
    corpus.close()
    corpus = opened(path)
    assert {e.text: e.new for e in corpus.examples()} == {"before": False, "during the refit": True}
    assert corpus.offsets("labeled") == {0: 12}


def test_a_selection_takes_only_its_posts_and_a_new_one_starts_over(path):
    corpus = opened(path, Selection(country="br", language="pt"))
    add(corpus, "bom dia", country="BR", lang="pt-BR")
    add(corpus, "boa noite", country="PT", lang="pt")
    add(corpus, "good day", country="BR", lang="en")
    add(corpus, "unplaced", lang="pt")
    corpus.move("labeled", {0: 4})
    assert texts(corpus) == ["bom dia"]
    corpus = opened(path, Selection(country="PT"))
    assert (texts(corpus), corpus.offsets("labeled")) == ([], {})


def test_a_damaged_file_is_named(path):
    path.write_bytes(b"not a database" * 100)
    with pytest.raises(MoodwireError, match=r"corpus\.sqlite.*move it"):
        opened(path)


def test_no_order_of_events_breaks_the_bounds(path):
    rng, corpus, deleted = random.Random(0), opened(path, corpus_size=20, author_cap=4), set()
    with corpus.changing():
        for _ in range(600):
            n = rng.randrange(200)
            if rng.random() < 0.1:
                deleted.add(n)
                corpus.delete([str(n)])
            else:
                label = rng.choice(["negative", "positive"])
                post = Labeled(
                    id=str(n), text=f"post {n}", label=label, by="auto", author=str(n % 9)
                )
                corpus.add([(post, time.time() - rng.random())])
    corpus.trim()
    kept = [int(text.split()[1]) for text in texts(corpus)]
    assert len(kept) == len(set(kept) - deleted) > 10
    assert max(corpus.counts().values()) <= 10
    assert max(sum(n % 9 == author for n in kept) for author in range(9)) <= 4
