"""Emoticons, and how to tell them from punctuation that only looks like one."""

import numpy as np
from numpy.typing import NDArray

from moodwire.models.characters import DIGIT, LETTER, SPACE
from moodwire.models.hashing import SEED, extend, find
from moodwire.models.kernels import Keys, Points, inlined

_FACES = [eyes + nose + mouth for eyes in ":;=" for nose in ("", "-") for mouth in ")(][dp/\\|*os"]
_OTHERS = ":') :'( :'d :3 :c :@ >:( (: ): <3 </3 ^^ ^_^ ^.^ ^-^ -_- -.- t_t ;_; >_< >.< *_* *-* o_o"
# In lower case, as the tokenizer sees them.
SPELLINGS = _FACES + _OTHERS.split()
_LONGEST = max(map(len, SPELLINGS))


@inlined
def match_emoticon(
    chars: Points, classes: NDArray[np.uint8], start: int, spellings: Keys
) -> tuple[int, int]:
    """Where an emoticon at `start` ends, without and with repeats of its mouth; else `start`."""
    key, end = SEED, start
    for at in range(start, start + _LONGEST):
        if classes[at] == SPACE:
            break
        key = extend(key, chars[at])
        if find(spellings, key) >= 0:
            end = at + 1
    if end == start:
        return start, start
    first, last, after = chars[start], chars[end - 1], end
    while chars[after] == last:
        after += 1
    after_word = classes[start - 1] == LETTER or classes[start - 1] == DIGIT
    before_word = classes[after] == LETTER or classes[after] == DIGIT
    if first == ord("(") or first == ord(")"):  # not in "(as follows):"
        real = classes[start - 1] == SPACE and not before_word
    elif last == ord(")") or last == ord("("):  # not in "Source:(AP)"
        real = not (after_word and before_word)
    elif classes[end - 1] == DIGIT:  # not in "1:3" or "2<3.5"
        decimal = chars[after] == ord(".") and classes[after + 1] == DIGIT
        real = not (before_word or decimal or classes[start - 1] == DIGIT)
    else:  # not in "Title:Dune", "C:\" or "ftp://"
        slash = last == ord("/") or last == ord("\\")
        real = not (before_word or (after_word and (classes[start - 2] == SPACE) and slash))
    return (end, after) if real else (start, start)
