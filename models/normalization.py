"""The two ways in which a member may cut a text into words: Moodwire's, and method B's."""

import re
from typing import Literal

import numpy as np

from moodwire.models.entities import unescape
from moodwire.models.tokens import Tokens, tokens_of_words
from moodwire.models.vocabulary import Encoded

Normalization = Literal["moodwire", "method-b"]

# Applied in this order, to text in lower case.
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(?:https?://|\bwww\.)\S+", " URL "),
        (r"@\w+", " USER_MENTION "),
        (r"#|\brt\b", ""),
        (r"(?:[:;]['-]?\)|\(-?[:;]|<3|:\*|(?:[:;]|\bx)-?d\b)", " EMO_POS "),
        (r"""(?::[-,'"]?\(|\)-?:)""", " EMO_NEG "),
        (r"(.)\1\1+", r"\1\1"),
        (r"[-']", ""),
    )
]
_EDGES = "'\"?!,.():;"
_EMOTICONS = tokens_of_words([["EMO_POS", "EMO_NEG"]]).keys


def method_b(text: str) -> list[str]:
    """Keeps only words that begin with an ASCII letter, so emoji and most scripts are lost."""
    text = unescape(text).lower()
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    words = (word.strip(_EDGES) for word in text.split())
    return [word for word in words if word[:1].isalpha() and word[0].isascii()]


def normalize(batch: Encoded, normalization: Normalization) -> Tokens:
    if normalization == "moodwire":
        return batch.tokens
    texts = batch.tokens.joined() if batch.texts is None else batch.texts
    tokens = tokens_of_words([method_b(text) for text in texts])
    return tokens.hiding(np.isin(tokens.keys, _EMOTICONS), batch.hidden)
