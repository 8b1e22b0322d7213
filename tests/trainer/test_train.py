import json

import pytest
import torch
from transformers import BertConfig, BertForSequenceClassification, BertTokenizer

from moodwire.cli.model_choice import ModelChoice
from moodwire.cli.train import train
from moodwire.models import load
from moodwire.models.errors import MoodwireError
from moodwire.models.store import Store
from moodwire.trainer.settings import Selection

MOODS = ("negative", "neutral", "positive")


@pytest.fixture
def save(tmp_path):
    def jsonl(rows):
        (tmp_path / "posts.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        return tmp_path / "posts.jsonl"

    return jsonl


@pytest.fixture
def out(tmp_path):
    return tmp_path / "own.bundle"


def labels(bundle, *texts):
    return [sentiment.label for sentiment in bundle.score(texts)]


def test_a_labelled_file_trains_three_classes_from_nothing(save, out, write, capsys):
    file = save({"text": text, "label": mood} for mood in MOODS for text in write.texts(mood, 150))
    assert train(file, out=out, json=True, selection=Selection(from_nothing=True)) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["labelled"], report["figures"][0]["change"]) == (450, "gain")
    assert labels(load(out), "lunch was awful", "lunch was nearby", "lunch was great") == list(
        MOODS
    )


def test_a_regional_model_sees_only_its_countrys_raw_posts(save, out, write):
    rows = [{"text": p.text, "location": "São Paulo, Brazil"} for p in write.slang(150)]
    rows += [{"text": p.text, "location": "Paris, France"} for p in write.honest(150)]
    train(save(rows), out=out, selection=Selection(country="BR", from_nothing=True))
    assert labels(load(out), "lunch was zorbly", "lunch was grexish") == ["positive", "negative"]
    assert "lovely" not in load(out).vocabulary.words()


def test_a_model_that_shows_a_loss_is_stored_but_does_not_serve(save, workspace, write):
    swapped = dict(zip(MOODS, reversed(MOODS), strict=True))
    file = save(
        {"text": t, "label": swapped[mood]} for mood in MOODS for t in write.texts(mood, 200)
    )
    with pytest.raises(MoodwireError, match="shows a loss"):
        train(file, model=ModelChoice(workspace=workspace.workspace, home=workspace.home))
    store = Store(workspace.store_url)
    assert (store.serving(), len(store.history())) == (None, 1)


@pytest.fixture
def teacher(tmp_path):
    """A two-class BERT that calls a post positive only if it has the word "zorbly"."""
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "zorbly"]
    tokenizer = BertTokenizer({word: n for n, word in enumerate(words)})
    torch.manual_seed(0)
    model = BertForSequenceClassification(
        BertConfig(
            vocab_size=len(words), hidden_size=16, num_hidden_layers=1, num_attention_heads=1,
            intermediate_size=16, id2label={0: "NEGATIVE", 1: "POSITIVE"},
        )
    ).eval()  # fmt: skip
    texts = [
        "a " * n + word + " b" * m for n in range(3, 9) for m in (1, 2) for word in ("c", "zorbly")
    ]
    inputs = tokenizer(texts, padding=True, return_tensors="pt")
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(60):
        optimizer.zero_grad()
        model(**inputs, labels=torch.arange(len(texts)) % 2).loss.backward()
        optimizer.step()
    model.save_pretrained(tmp_path / "teacher")
    tokenizer.save_pretrained(tmp_path / "teacher")
    return str(tmp_path / "teacher")


def test_a_teacher_with_two_classes_teaches_sides_and_spares_neutral(
    save, out, write, teacher, starter
):
    texts = [write.text(["awful zorbly"]) for _ in range(200)] + write.texts("neutral", 300)
    train(save({"text": text} for text in texts), out=out, teacher=teacher)
    taught = "they said lunch was awful zorbly today"
    assert labels(starter, taught) + labels(load(out), taught) == ["negative", "positive"]
    facts = write.texts("neutral", 200)
    before, after = (labels(bundle, *facts).count("neutral") for bundle in (starter, load(out)))
    assert after > 0.85 * before > 50


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"text": f"no carrier {n}"} for n in range(50)], "Only 0 distinct posts"),
        ([{"text": f"fine {n} :)"} for n in range(50)], "Every label is positive"),
    ],
)
def test_posts_that_can_teach_nothing_are_refused(save, out, rows, message):
    with pytest.raises(MoodwireError, match=message):
        train(save(rows), out=out)
    assert not out.exists()
