"""The Emoji Sentiment Ranking, and method A's labelling rule as its paper gives it."""

import csv
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from moodwire.models.carriers import carriers
from moodwire.models.emoticons import SPELLINGS
from moodwire.models.errors import MoodwireError
from moodwire.models.tokens import tokenize
from moodwire.trainer.examples import Example

RANKING = Path("lexicons", "Emoji_Sentiment_Data_v1.0.csv")
CLEAR_SCORE = 0.7
# The ranking has no emoticons, so each takes the score of a face on its side.
_FACES = {1: "😊", -1: "😞"}


def read_ranking(data: Path) -> list[tuple[dict[str, str], float]]:
    """Each row with its score, which is smoothed as the ranking's authors do."""
    with (data / RANKING).open(encoding="utf-8-sig", errors="replace") as file:
        try:
            return [
                (row, (int(row["Positive"]) - int(row["Negative"])) / (int(row["Occurrences"]) + 3))
                for row in csv.DictReader(file)
            ]
        except (KeyError, ValueError, TypeError, csv.Error) as error:
            raise MoodwireError(f"{data / RANKING} is not the ranking as published.") from error


def label_by_ranking(texts: Sequence[str], data: Path) -> list[Example]:
    """Keeps a post whose scores have one sign or a clear mean, without the tokens that scored."""
    scores = {row["Emoji"]: score for row, score in read_ranking(data)}
    scores |= {c.token: scores.get(_FACES[c.side], 0) for c in carriers() if c.token in SPELLINGS}
    tokens = tokenize(texts)
    strings, examples = tokens.strings(), []
    for first, end in pairwise(tokens.offsets.tolist()):
        found = [scores[token] for token in strings[first:end] if token in scores]
        mean = sum(found) / max(len(found), 1)
        if mean and (min(found) > 0 or max(found) < 0 or abs(mean) > CLEAR_SCORE):
            text = " ".join(token for token in strings[first:end] if token not in scores)
            examples.append(Example(text, "positive" if mean > 0 else "negative"))
    return examples
