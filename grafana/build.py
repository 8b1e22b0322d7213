"""Writes the two dashboards: python -m grafana.build

Every worker reads the same mood gauges from Redis, so those are combined with `max`. Ratios are
taken first, within one worker's scrape. Operations metrics belong to a process, and are summed.
"""

import json
from pathlib import Path

from grafana_foundation_sdk.builders import dashboard, geomap
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.dashboard import Dashboard, VariableOption

from grafana.panels import band, board, chart, figure, mood_map, ranking, variable

FOLDER = Path(__file__).with_name("dashboards")
CHOSEN = 'region="$region", watch=~"$watch", window="5m"'


def _gauge(name: str, labels: str) -> str:
    return f'moodwire_mood_{name}{{workspace="$workspace", lang="", {labels}}}'


def _once(expr: str) -> str:
    return f"max without (instance) ({expr})"


def _mean(labels: str, floor: str = "1") -> str:
    return f"{_gauge('score_sum', labels)} / ({_gauge('posts', labels)} >= {floor})"


def _ranked(level: str) -> str:
    """Watches are totalled by country for the short window alone, so all rankings use that."""
    return _once(_mean(f'level=~"{level}", watch=~"$watch", window="5m"', "$floor"))


def _originals(level: str) -> str:
    labels = f'level="{level}", watch=~"$watch", window="5m"'
    return f"({_gauge('posts', labels)} + {_gauge('unknown', labels)})"


def mood() -> Dashboard:
    posts, mean = _gauge("posts", CHOSEN), _mean(CHOSEN)
    variance = f"clamp_min({_gauge('square_sum', CHOSEN)} / {posts} - ({mean}) ^ 2, 0)"
    margin = f"1.96 * sqrt({variance} / (({posts} > 1) - 1))"
    unplaced, world = _originals("unplaced"), _originals("world")
    watches = _once(_mean('region="$region", watch!="", window="5m"', "$floor"))
    regions = _ranked("country|state|custom")
    us_states = _once(_mean('region=~"US-..", watch="", window="5m"', "$floor"))
    languages = _once(_mean('window="5m"', "$floor")).replace('lang=""', 'lang!=""')
    volumes = {"originals": "posts", "unreadable originals": "unknown", "reposts": "reposts"}
    panels = [
        figure("Mood, last 5 minutes", "none", _once(mean)).decimals(2),
        figure("Negative posts", "percentunit", _once(f"{_gauge('negative', CHOSEN)} / {posts}")),
        figure("Original posts scored", "short", _once(posts)),
        figure(
            "Unplaced, worldwide",
            "percentunit",
            _once(f"{unplaced} / ignoring (level, region) {world}"),
        ),
        mood_map(
            "Mood by country",
            _ranked("country"),
            "countries",
            geomap.MapViewConfig().id("coords").lat(20).lon(10).zoom(1),
        ).span(15),
        mood_map(
            "Mood by US state, all posts",
            f'label_replace({us_states}, "region", "$1", "region", "US-(..)")',
            "usa-states",
            geomap.MapViewConfig().id("coords").lat(39).lon(-97).zoom(3),
        ).span(9),
        band(
            "Mood over 5 minutes, with its 95% interval",
            *map(_once, (mean, f"{mean} + {margin}", f"{mean} - {margin}")),
        ),
        chart(
            "Posts a minute",
            "short",
            {legend: f"{_once(_gauge(name, CHOSEN))} / 5" for legend, name in volumes.items()},
        ),
        ranking("Best regions", f"sort_desc(topk(10, {regions}))", "region"),
        ranking("Worst regions", f"sort(bottomk(10, {regions}))", "region"),
        ranking("Watches, worst first", f"sort(bottomk(10, {watches}))", "watch"),
        chart("Mood by watch", "none", {"{{watch}}": watches}),
        chart("Mood by language, worldwide", "none", {"{{lang}}": languages}),
    ]
    known = 'label_values(moodwire_mood_posts{workspace="$workspace"}, %s)'
    return board(
        "moodwire-mood",
        "Moodwire: mood",
        panels,
        variable("region", known % "region").current(VariableOption(text="world", value="world")),
        # The total of all posts is the series whose watch is empty.
        variable("watch", known % "watch")
        .include_all(True)
        .all_value("()")
        .current(VariableOption(text="All", value="$__all")),
        dashboard.CustomVariable("floor")
        .label("Fewest posts")
        .values("5,20,50,200,1000")
        .current(VariableOption(text="20", value="20")),
    )


def _own(name: str, labels: str = "") -> str:
    return f'moodwire_{name}{{workspace="$workspace"{labels}}}'


def _rate(name: str, by: str = "") -> str:
    return f"sum by ({by}) (rate({_own(name)}[$__rate_interval]))"


def operations() -> Dashboard:
    lag = f"max by (partition) ({_own('lag_records')})"
    buckets = _rate("latency_seconds_bucket", "le")
    panels = [
        figure("Workers", "none", f"count({_own('model_info')})"),
        figure("Lag, in records", "short", f"sum({lag})"),
        figure("Model", "none", f"count by (version) ({_own('model_info')})", "{{version}}"),
        figure("Model age", "dtdurations", f"max({_own('model_age_seconds')})"),
        chart(
            "Records a second",
            "short",
            {"read": _rate("records_total"), "{{outcome}}": _rate("outcomes_total", "outcome")},
        ),
        chart("Lag by partition, in records", "short", {"{{partition}}": lag}),
        chart(
            "Latency, from arrival to counted",
            "s",
            {f"p{p}": f"histogram_quantile(0.{p}, {buckets})" for p in (50, 95, 99)},
        ),
        chart(
            "Dead letters a second", "short", {"{{cause}}": _rate("dead_letters_total", "cause")}
        ),
        chart(
            "Gate verdicts since the trainer started",
            "none",
            {"{{outcome}}": f"sum by (outcome) ({_own('refits_total')})"},
        ),
        chart(
            "The last gate's figures",
            "percentunit",
            {"{{check}}, {{bundle}}": f"max by (check, bundle) ({_own('gate_figure')})"},
        ),
        chart(
            "Drift",
            "percentunit",
            {
                legend: f"{_rate(f'drift_{part}_total')} / {_rate(f'drift_{whole}_total')}"
                for legend, part, whole in (
                    ("unknown words", "unknown_words", "words"),
                    ("agreement with auto-labels", "agreed", "auto_labelled"),
                )
            },
        ),
        chart(
            "Trouble in the last hour",
            "none",
            {
                legend: f"sum(increase({_own(name)}[1h]))"
                for legend, name in (
                    ("rebuilds of Redis", "rebuilds_total"),
                    ("records expired unread", "expired_records_total"),
                    ("models not loaded", "model_load_failures_total"),
                )
            },
        ),
    ]
    return board("moodwire-operations", "Moodwire: operations", panels)


def files() -> dict[Path, str]:
    texts = {}
    for make in (mood, operations):
        plain = json.loads(JSONEncoder().encode(make()))
        # The Prometheus data source reads this field, which the SDK does not know.
        plain["annotations"]["list"][0]["titleFormat"] = "Model {{version}}"
        texts[FOLDER / f"{make.__name__}.json"] = json.dumps(plain, indent=1) + "\n"
    return texts


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text)
