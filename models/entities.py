"""HTML entities, which posts from any platform may hold."""

import html
import re

# Python refuses to convert a number of thousands of digits, and no character has so many.
_NO_CHARACTER = re.compile(r"&#\d{9,};?")


def unescape(text: str) -> str:
    return html.unescape(_NO_CHARACTER.sub("\ufffd", text))
