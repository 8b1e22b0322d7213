import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from moodwire.cli.train import train
from moodwire.models import load
from moodwire.models.errors import MoodwireError
from moodwire.models.store import Store
from moodwire.trainer.ensemble import Ensemble
from moodwire.trainer.fit import fit, fit_member
from moodwire.trainer.lessons import Lessons, certain
from moodwire.trainer.papers.methods import methods
from moodwire.trainer.recipes.recipe import Material
from moodwire.trainer.refit import refit
from moodwire.trainer.settings import Selection

ROOT = Path(__file__).parents[2]
MOODS = ("negative", "neutral", "positive")


@pytest.fixture
def file(tmp_path):
    def write(text):
        (tmp_path / "mix.toml").write_text(text, "utf-8")
        return tmp_path / "mix.toml"

    return write


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "missing required field `members`"),
        ("[members", "line 1|end of document"),
        ("vote = 'loudest'\n[members.svm]", "loudest"),
        ("[members.forest]", "`forest` is no recipe.*random-forest"),
        ("[members.svm]\nC = 1", "members.svm.*unknown field `C`.*It takes.* c,"),
        ("[members.svm]\nc = -1", "members.svm.*> 0.*`c`"),
        ("[members.svm]\nn = 3", "`features` needs one number, or 3"),
        ("[members.svm]\ntune = { c = [] }", "length >= 1"),
        ("[members.svm]\ntune = { depth = [1] }", "unknown field `depth`"),
        (f"[members.svm]\ntune = {{ c = {list(range(1, 200))} }}", "more than 100 trials"),
        ("[members.deep-cnn]\nlength = 8", "`length` must be above 8"),
        ("[members.deep-cnn]\nvectors = 'gone.txt'", "no file .*gone.txt"),
        ("[members.cnn-svm]\nnetwork = 'later'\n[members.later]", "named later before it"),
        ("[members.lstm]\nunits = 9", r"share those in \[core\]"),
        ("[core]\npasses = 2\n[members.lstm]", r"\[core\].*unknown field `passes`"),
        ("[shared]\nepoch = 2\n[members.mlp]", "no member has the setting `epoch`"),
        ("[members.'a/b']\nrecipe = 'svm'", "use letters"),
        ("[members.vocabulary]\nrecipe = 'svm'", "use letters"),
    ],
)
def test_a_mistake_is_named_with_its_file(text, cause, file):
    with pytest.raises(MoodwireError, match=f"mix.toml: .*({cause})"):
        Ensemble.read(file(text))


def test_the_example_is_the_papers_majority_of_five():
    example, b = Ensemble.read(ROOT / "examples" / "majority-of-five.toml"), methods()["b"]
    assert example.written["members"] == {name: b.members[name] for [name] in b.voters}
    assert (example.vote, example.written["shared"]) == ("majority", b.shared)


def test_tuning_takes_what_is_best_on_held_out_posts():
    lessons = Lessons.of(["not bad", "bad not"] * 20, certain(["positive", "negative"] * 20))
    [plan] = Ensemble.of({"members": {"maxent": {"tune": {"n": [1, 2, 1]}}}}).plans.values()
    assert fit_member(plan, Material(lessons), lessons)[0].n == 2
    with pytest.raises(MoodwireError, match="Too few posts to tune"):
        fit_member(plan, Material(lessons), None)


@pytest.mark.parametrize("from_nothing", [True, False])
def test_train_takes_the_manuals_mix_and_it_scores_without_the_extra(
    from_nothing, file, write, tmp_path
):
    page = (ROOT / "docs" / "ensembles.md").read_text("utf-8")
    mix = file("\ufeff" + re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    rows = [{"text": text, "label": mood} for mood in MOODS for text in write.texts(mood, 500)]
    posts, out = tmp_path / "posts.jsonl", tmp_path / "mix.bundle"
    posts.write_text("".join(json.dumps(row) + "\n" for row in rows))
    assert train(posts, out=out, selection=Selection(ensemble=mix, from_nothing=from_nothing)) == 0
    assert list(load(out).manifest.vote.weights) == ["lstm", "bayes", "svm"]
    code = f"""
import sys
sys.modules.update(dict.fromkeys(["torch", "sklearn", "gensim", "scipy", "xgboost"]))
from moodwire.models import load
print(*(s.label for s in load({str(out)!r}).score(["so awful", "so nearby", "so lovely"])))"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.split() == list(MOODS), done.stderr


def test_core_members_can_follow_a_bundle_that_has_none_and_no_ensemble_file():
    lessons = Lessons.of(["good", "bad"] * 9, certain(["positive", "negative"] * 9))
    start = fit(lessons, None, ensemble=Ensemble.of({"members": {"svm": {}}})).changed(
        ensemble=None
    )
    assert tuple(fit(lessons, start).manifest.vote.weights) == Ensemble().names


def test_a_network_says_what_it_needs_when_torch_is_missing(monkeypatch):
    lessons = Lessons.of(["good", "bad"], certain(["positive", "negative"]))
    members = {"deep-lstm": {"embeddings": "random", "units": 2}}
    bundle = fit(lessons, None, ensemble=Ensemble.of({"members": members}))
    monkeypatch.delitem(sys.modules, "moodwire.models.members.deep")
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(MoodwireError, match=r"needs torch.*`train` extra"):
        type(bundle).from_bytes(bundle.to_bytes())


def test_the_trainer_takes_a_mix_and_later_refits_keep_it(file, write, tmp_path):
    store, mix = Store(str(tmp_path / "store")), file("[members.svm]\n[members.naive-bayes]")
    honest = write.honest(300)
    first = refit(store, honest, list, min_new=500, from_nothing=True, ensemble=mix)
    second = refit(store, write.slang() + honest, list, min_new=500, from_nothing=True)
    assert (first.outcome, second.outcome) == ("promoted", "promoted"), second.reason
    serving = store.load_serving()
    assert list(serving.manifest.vote.weights) == ["svm", "naive-bayes"]
    said = serving.score(["lunch was zorbly", "lunch was grexish"])
    assert [each.label for each in said] == ["positive", "negative"]
