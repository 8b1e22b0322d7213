"""The mood of recent minutes as Prometheus gauges. Every worker reports the same figures."""

import time
from collections.abc import Callable

from moodwire.stream.totals.layout import UNITS, Total
from moodwire.stream.totals.reader import EACH, EVERYTHING, WORLD, Totals, select

# A window's minutes and its series. The long one is a baseline, and leaves out watches by country.
WINDOWS = {
    "5m": (5, [EVERYTHING]),
    "1h": (60, [WORLD, select(region=EACH), select(lang=EACH), select(watch=EACH)]),
}
GAUGES: dict[str, tuple[str, Callable[[Total], float]]] = {
    "posts": ("Original posts that have a score.", lambda t: t.originals.known),
    "negative": ("Of those, the negative ones.", lambda t: t.originals.negative),
    "positive": ("Of those, the positive ones.", lambda t: t.originals.positive),
    "score_sum": ("The sum of their scores.", lambda t: t.originals.score_sum / UNITS),
    "square_sum": ("The sum of their squared scores.", lambda t: t.originals.square_sum / UNITS),
    "unknown": ("Original posts that the model cannot read.", lambda t: t.originals.unknown),
    "reposts": ("Reposts.", lambda t: t.reposts.posts),
}
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


async def mood_gauges(totals: Totals, workspace: str) -> str:
    """In Prometheus's text format.

    There can be thousands of series, and their labels are written once for all seven gauges, which
    the client library would do for each sample.
    """
    now = int(time.time()) // 60 * 60
    whole_from = await totals.whole_from()
    rows, lines = [], _heading("complete", "0 if Redis has lost some of the window's posts.")
    for window, (minutes, choices) in WINDOWS.items():
        starts = range(now - minutes * 60, now, 60)
        shared = f'workspace="{workspace}",window="{window}"'
        lines.append(f"moodwire_mood_complete{{{shared}}} {int(starts[0] >= whole_from)}")
        for chosen in choices:
            rows += [
                (f"{{{shared},{_labels(total)}}}", total)
                for total in await totals.summed("minute", starts, chosen)
            ]
    for name, (text, value) in GAUGES.items():
        lines += _heading(name, text)
        lines += [f"moodwire_mood_{name}{labels} {value(total)}" for labels, total in rows]
    return "\n".join(lines) + "\n"


def _heading(name: str, text: str) -> list[str]:
    return [f"# HELP moodwire_mood_{name} {text}", f"# TYPE moodwire_mood_{name} gauge"]


def _labels(total: Total) -> str:
    region, watch = ((name or "").translate(_ESCAPES) for name in (total.region, total.watch))
    lang = total.lang or ""
    return f'level="{total.level}",region="{region or "world"}",lang="{lang}",watch="{watch}"'
