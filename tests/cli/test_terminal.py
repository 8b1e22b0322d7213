import sys
import unicodedata

from moodwire.cli.terminal import safe


def test_no_character_that_drives_a_terminal_is_left():
    left = safe("".join(map(chr, range(sys.maxunicode + 1))))
    assert not {"Cc", "Cs", "Zl", "Zp"} & set(map(unicodedata.category, left))
    assert not {"LRO", "RLO", "LRE", "RLE", "RLI"} & set(map(unicodedata.bidirectional, left))


def test_words_and_joined_emoji_are_kept():
    assert safe("café\n👩\u200d💻 [b]\x1b[2J") == "café 👩\u200d💻 [b]\ufffd[2J"
