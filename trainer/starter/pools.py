"""The unlabelled posts that each of the starter's teachers labels."""

import random
from collections import Counter, defaultdict
from pathlib import Path

import emoji

from moodwire.models.tokens import WORD, tokenize
from moodwire.trainer.starter.data import read_posts, read_split, reserved, unseen
from moodwire.trainer.starter.syllabus import opinion_words

STREAMS = (
    *(f"v1-sample-{year}" for year in (2013, 2015, 2016, 2019, 2021)),
    *("v1-emoticon-positive-2015", "v1-emoticon-negative-2015", "v1-uk-election-2015"),
    *("v1-arabic-emoji-2018", "v1-geo-stream", "v1-geo-australia", "v2-stream-australia"),
    *("v2-twarc2-pages", "mastodon-statuses-2023"),
)
# Beside English: those that the multilingual encoder was trained on and the streams hold enough
# of. `in` is Twitter's code for Indonesian.
LANGUAGES = ("ar", "de", "es", "fr", "hi", "in", "it", "ja", "ko", "pt", "ru", "th", "tr")
POSTS_A_LANGUAGE = 7_000
RECENT_POSTS, OLD_POSTS, SINGLE_WORDS = 80_000, 20_000, 20_000
# What the English teacher gets through in about 40 minutes on one core.
ENGLISH_TEXTS = 110_000
# Real posts seldom show one word both plain and negated.
FRAMES = ("not {}", "not {} at all", "it wasn't {}", "never {}", "no {}", "isn't very {}", "so {}")
FRAMED_WORDS = 500


def pools(data: Path) -> dict[str, list[str]]:
    taken = reserved(data)
    by_language = defaultdict(list)
    for post in read_posts(data, STREAMS):
        by_language[post.lang].append(post.text)
    foreign = [
        text for lang in LANGUAGES for text in unseen(by_language[lang], taken)[-POSTS_A_LANGUAGE:]
    ]
    foreign += unseen([post.text for post in read_posts(data, ["flat-geo-swiss-2016"])], taken)

    english = unseen(by_language["en"], taken)
    recent = unseen(_sentences([p.text for p in read_posts(data, ["text-emoji-2023"])]), taken)
    old = unseen(_sentences([r.text for r in read_split(data, "sentiment140-part2.train")]), taken)
    words = _commonest_words(english + recent)
    # Every recent post has an emoji. Most lose it, so that their words must carry the label.
    later = [
        emoji.replace_emoji(text) if index % 4 else text
        for index, text in enumerate(recent[:RECENT_POSTS])
    ]
    later += old[:OLD_POSTS]
    random.Random(0).shuffle(later)
    opinions = set(opinion_words(data).texts)
    framed = [word for word in words if word in opinions][:FRAMED_WORDS]
    phrases = [frame.format(word) for word in framed for frame in FRAMES]
    return {"english": (english + words + later)[:ENGLISH_TEXTS] + phrases, "multilingual": foreign}


def _sentences(texts: list[str]) -> list[str]:
    """Long enough to teach something, and short enough to label quickly."""
    return [text for text in texts if 8 <= len(text.split()) <= 30]


def _commonest_words(texts: list[str]) -> list[str]:
    tokens = tokenize(texts)
    words = Counter(tokens.without(tokens.kinds != WORD).strings())
    return [word for word, _ in words.most_common() if len(word) > 2][:SINGLE_WORDS]
