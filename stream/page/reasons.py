"""The words and the example posts behind a mood, or behind its change."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean, pstdev

import msgspec

from moodwire.stream.records import Scored

WORDS_A_SIDE = 8
POSTS_A_SIDE = 6
FEWEST_USES = 3
# A word counts as rising when its share of the posts has grown this many times.
RISE = 1.5
# How many standard errors the mood of its posts must lie from the usual mood.
STANDS_OUT = 2.5
SHOWN_CHARS = 600

_FUNCTION_WORDS = frozenset(
    """about all also and any are been but can for from had has have her here him his how its it's
    i'm just more much not now one only our out she should than that the their them then there these
    they this those too was were what when which who why will with would you your con del las los
    para por que una com não uma avec des est les pas pour une das der die ist und""".split()  # noqa: SIM905
)
_LINK = re.compile(r"https?://\S+")
# Runs of Han or of katakana stand in for words where a script has no spaces.
_WORD = re.compile(
    r"[\u3400-\u9fff]{2,}|[\u30a1-\u30fc]{3,}"
    r"|[#@]?(?:[^\W\u3040-\u9fff]|[\u0300-\u036f\u0900-\u0e7f]|'(?=\w)){3,}"
)


class Word(msgspec.Struct, frozen=True):
    """How many examples in focus use a word, and their mean score."""

    text: str
    posts: int
    mean: float


class Reasons(msgspec.Struct, frozen=True):
    """`sample` and `before` count the examples in focus and before it."""

    sample: int
    before: int
    falling: list[Word]
    lifting: list[Word]
    negative: list[Scored]
    positive: list[Scored]


def reasons(examples: Sequence[Scored], focus: int, word: str | None = None) -> Reasons:
    """`focus` is when the focus begins. With a `word`, only posts that use it are listed."""
    old: list[Scored] = []
    new: list[Scored] = []
    for post in examples:
        (new if post.time and post.time.timestamp() >= focus else old).append(post)
    # Copies of one text are no further evidence.
    old, new = (list({post.text: post for post in posts}.values()) for posts in (old, new))
    scores = [_score(post) for post in old or new] or [0]
    # A few posts that happen to agree must not make every word stand out.
    usual, spread = fmean(scores), max(pstdev(scores), 0.3)
    earlier = Counter(text for post in old for text in _words(post))
    users = defaultdict(list)
    for post in new:
        for text in _words(post):
            users[text].append(post)
    words = [
        Word(text, len(posts), fmean(map(_score, posts)))
        for text, posts in users.items()
        if len(posts) >= FEWEST_USES and len(posts) * len(old) >= RISE * earlier[text] * len(new)
    ]

    def pull(word: Word) -> float:
        """A z-score, so that a frequent word of ordinary mood stays out."""
        return (word.mean - usual) * math.sqrt(word.posts) / spread

    words = sorted(
        (word for word in words if abs(pull(word)) >= STANDS_OUT),
        key=lambda w: (-abs(pull(w)), w.text),
    )
    posts = sorted(users[word] if word else new, key=lambda post: -abs(_score(post)))
    return Reasons(
        sample=len(new),
        before=len(old),
        falling=[word for word in words if pull(word) < 0][:WORDS_A_SIDE],
        lifting=[word for word in words if pull(word) > 0][:WORDS_A_SIDE],
        negative=_shown([post for post in posts if _score(post) < 0]),
        positive=_shown([post for post in posts if _score(post) >= 0]),
    )


def _shown(posts: list[Scored]) -> list[Scored]:
    return [
        msgspec.structs.replace(post, text=post.text[:SHOWN_CHARS] + "…")
        if len(post.text) > SHOWN_CHARS
        else post
        for post in posts[:POSTS_A_SIDE]
    ]


def _score(post: Scored) -> float:
    return post.score or 0.0


def _words(post: Scored) -> set[str]:
    text = _LINK.sub(" ", post.text[:SHOWN_CHARS]).lower().replace("’", "'")
    return set(_WORD.findall(text)) - _FUNCTION_WORDS
