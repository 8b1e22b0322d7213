import json
import random
import re

import pytest

from moodwire.models.errors import MoodwireError
from moodwire.stream.watches import Watches

FILE = """
[Acme]
match = ["acme", "@AcmeHelp", "#roadrunner", "rocket skates"]
exclude = ["acme street"]

["Café Noir"]
match = ["café noir", "straße", "McDonald's", "カフェ", "🍩", "C++", "istanbul"]
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "watches.toml").write_text(FILE, encoding="utf-8")
    return tmp_path / "watches.toml"


CASES = {
    ("Acme",): [
        *["ACME!", "#acme", "acme's best", "thanks @acmehelp", "#RoadRunner", "𝐀𝐂𝐌𝐄", "ａｃｍｅ"],
        *["rocket \n\u00a0 skates", "❤️acme❤️", "このacmeは", "https://t.co/x acme", "\0acme\ud83d"],
    ],
    ("Café Noir",): [
        *["CAFÉ NOIR", "cafe\u0301 noir", "STRASSE", "mcdonald’s", "新しいカフェです", "yum🍩🍩"],
        *["c++17", "İSTANBUL"],
    ],
    ("Acme", "Café Noir"): ["🍩 at acme"],
    (): [
        *["", "acmes", "macme", "acme_fan", "acmeé", "acmehelp", "roadrunner", "rocket", "skates"],
        *["acme is on Acme  Street", "see https://t.co/acme"],
    ],
}


def test_terms_match_as_whole_words_whatever_their_case(path):
    texts = {text: names for names, listed in CASES.items() for text in listed}
    assert dict(zip(texts, Watches(path).match(list(texts)), strict=True)) == texts


@pytest.mark.parametrize("padding", [0, 300], ids=["few letters", "over 255 letters"])
def test_matches_agree_with_a_plain_regular_expression(tmp_path, padding):
    draw = random.Random(padding)
    terms = ["a", "ab", "b a", "é", "#b", "ba b"]
    tables = [f"[w{n}]\nmatch = {json.dumps([term])}" for n, term in enumerate(terms)]
    tables.append(f"[rest]\nmatch = {json.dumps([chr(0x4E00 + n) for n in range(padding + 1)])}")
    (tmp_path / "w.toml").write_text("\n".join(tables))
    texts = ["".join(draw.choices("aAbÉ  \n#.", k=draw.randrange(12))) for _ in range(2000)]
    patterns = [r"\b" * term[0].isalpha() + term.replace(" ", r"\s+") + r"\b" for term in terms]
    assert Watches(tmp_path / "w.toml").match(texts) == [
        tuple(f"w{n}" for n, pattern in enumerate(patterns) if re.search(pattern, text, re.I))
        for text in texts
    ]


def test_without_watches_nothing_matches(path):
    assert Watches(path).match([]) == []
    path.write_text("")
    assert Watches(path).match(["acme"]) == Watches(None).match(["acme"]) == [()]


def test_a_changed_file_is_read_again_and_a_broken_one_changes_nothing(path, caplog):
    watches = Watches(path)
    path.write_text('[Tea]\r\nmatch = ["tea"]\r\n', encoding="utf-8-sig")
    watches.reload()
    assert watches.match(["acme tea"]) == [("Tea",)]
    for spoil in (lambda: path.write_text(""), lambda: path.write_text("[Tea"), path.unlink):
        spoil()
        watches.reload()
        watches.reload()
        assert watches.names == ("Tea",)
    assert caplog.text.count("stay as they were") == 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[a", "Expected ']'"),
        ('[a]\nmatch = "x"', "Expected `array`"),
        ('[a]\nmatch = ["x"]\nexcludes = ["y"]', "unknown field `excludes`"),
        ('[a]\nmatch = [" "]', "terms of 1 to 200"),
        ('["a|b"]\nmatch = ["x"]', "cannot name a watch"),
        ("".join(f'[w{n}]\nmatch = ["x"]\n' for n in range(501)), "over 500"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_refused_with_its_cause(path, text, cause):
    path.write_text(text)
    with pytest.raises(MoodwireError, match=cause):
        Watches(path)
