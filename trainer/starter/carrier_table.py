"""Builds the carrier table from the Emoji Sentiment Ranking and the human-labelled train splits."""

from collections import Counter
from itertools import pairwise
from pathlib import Path

from moodwire.models.carriers import Carrier
from moodwire.models.sentiment import CLASSES
from moodwire.models.tokens import tokenize
from moodwire.trainer.papers.ranking import read_ranking
from moodwire.trainer.starter.data import TRAIN_SPLITS, read_split

HEADER = """\
# Carriers: token, side, weight. Written by `python -m moodwire.trainer.starter`.
# Adapted from the Emoji Sentiment Ranking 1.0 (Kralj Novak, Smailović, Sluban and Mozetič, 2015),
# with model-labelled additions. This file is under CC BY-SA 4.0, as the ranking is.
"""

# The ranking leans positive, so its two thresholds are uneven. Only its faces and hearts are
# taken: a football or a flag ranks high without saying how the author feels.
POSITIVE_ABOVE, NEGATIVE_BELOW, LEAST_OCCURRENCES = 0.4, -0.05, 40
# Model-labelled: emoticons, gestures, emoji newer than the ranking, and faces that it misplaces.
ADDED = {
    1: ":) =) (: :d =d ;) ;d :') :'d :] =] :* :3 :p =p ;p <3 ^^ ^_^ ^.^ ^-^ *_* *-* "
    "👍 👌 👏 🙌 💪 🎉 🎊 💐 🌹 💋 ☺ 🥰 🤩 🥳 🤗 🧡 🤍 ❣ 🫶 😸 😺 😂 🤣 😅",
    -1: ":( =( ;( ): :'( >:( :[ =[ :c :@ :/ =/ :\\ =\\ :s </3 -_- -.- >_< >.< t_t ;_; "
    "😢 😥 😰 😟 ☹ 🙁 😾 💔 👎 🖕 👿 🙄 🤬 🤮 🤢 🤦 😮\u200d💨",
}
# Ranked as feelings, but used for gestures, tiredness or speechlessness.
LEFT_OUT = "🙏🙅🙆🙋🙍🙈🙉🙊😴😷😶😲😌😏"
# A carrier's measured record is mixed with this many posts at its prior.
PRIOR_POSTS, ADDED_PRIOR = 10, 0.5
# It gives no label if this share of its posts is opposite, and too many of them to be chance.
MOST_OPPOSITE, CHANCE_POSTS = 0.12, 4
# Past that bound on its few dozen posts, but the clearest sign of sadness that many languages use.
KEPT = "💔"
# Faces used as a misleading one is, which share its fate. Most are too rare to be measured; winks
# tease as tongues do, and are opposite about half as often again as other carriers.
ALIKE = {"😂": "🤣 😅 😹 😆 :'d", ":p": "=p ;p 😛 😜 😝 ;) ;d 😉", ":/": "=/ :\\ =\\"}


def build_carriers(data: Path) -> list[Carrier]:
    """A weight is the share of posts that people put on the carrier's side, less those opposite."""
    priors = _ranked(data) | {
        token: side * ADDED_PRIOR for side, tokens in ADDED.items() for token in tokens.split()
    }
    seen = _labels_by_token(data)
    table, noisy = [], set()
    for token, prior in priors.items():
        side = 1 if prior > 0 else -1
        opposite, neutral, same = [seen[token, label] for label in CLASSES[::side]]
        posts = opposite + neutral + same + PRIOR_POSTS
        weight = (same - opposite + PRIOR_POSTS * max(abs(prior), ADDED_PRIOR)) / posts
        if opposite > max(MOST_OPPOSITE * posts, CHANCE_POSTS) and token != KEPT:
            noisy |= {token, *ALIKE.get(token, "").split()}
        table.append(Carrier(token, side, round(weight, 2)))
    table = [row._replace(weight=0.0) if row.token in noisy else row for row in table]
    return sorted(table, key=lambda carrier: (-carrier.side, -carrier.weight, carrier.token))


def write_carriers(table: list[Carrier], path: Path) -> None:
    path.write_text(HEADER + "".join("\t".join(map(str, row)) + "\n" for row in table), "utf-8")


def _ranked(data: Path) -> dict[str, float]:
    scores = {}
    for row, score in read_ranking(data):
        feeling = row["Unicode block"] == "Emoticons" or "HEART" in row["Unicode name"]
        common = int(row["Occurrences"]) >= LEAST_OCCURRENCES
        clear = common and not NEGATIVE_BELOW <= score <= POSITIVE_ABOVE
        if feeling and clear and row["Emoji"] not in LEFT_OUT:
            scores[row["Emoji"]] = score
    return scores


def _labels_by_token(data: Path) -> Counter[tuple[str, str]]:
    rows = [row for split in TRAIN_SPLITS for row in read_split(data, split)]
    tokens = tokenize([row.text for row in rows])
    strings = tokens.strings()
    return Counter(
        (token, row.label)
        for row, (start, end) in zip(rows, pairwise(tokens.offsets), strict=True)
        for token in set(strings[start:end])
    )
