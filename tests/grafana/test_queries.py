"""Real Prometheus scrapes two real workers, and answers the dashboards' own queries."""

import itertools
import json
import math
import re
import time
from collections import defaultdict
from contextlib import closing, suppress
from datetime import UTC, datetime
from statistics import fmean
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest
import yaml
from confluent_kafka import Consumer, Producer
from prometheus_client import start_http_server

from grafana import build
from moodwire.cli.local.process import Child, free_ports
from moodwire.cli.sources.demo import synthetic_posts
from moodwire.trainer.metrics import TrainerMetrics
from moodwire.trainer.verdict import Comparison, Verdict
from tests.programs import fetched

ROOT = build.FOLDER.parent.parent
BOARDS = [json.loads(path.read_text()) for path in sorted(build.FOLDER.iterdir())]
QUERIES = {
    (panel["title"], target["refId"]): target["expr"]
    for board in BOARDS
    for panel in board["panels"]
    for target in panel["targets"]
}
FLOOR = 5


class Prometheus:
    def __init__(self, port, workspace):
        self.url = f"http://127.0.0.1:{port}/api/v1"
        self.variables = {"workspace": workspace, "region": "world", "watch": "()", "floor": FLOOR}
        self.variables |= {"__rate_interval": "5m", "__interval": "5m"}

    def get(self, path, **query):
        with urlopen(f"{self.url}/{path}?{urlencode(query)}", timeout=30) as answer:
            return json.load(answer)["data"]

    def fill(self, expr, **chosen):
        return re.sub(r"\$([a-z_]+)", lambda name: str((self.variables | chosen)[name[1]]), expr)

    def ask(self, expr, label="region", **chosen):
        rows = self.get("query", query=self.fill(expr, **chosen))["result"]
        values = [(row["metric"].get(label), float(row["value"][1])) for row in rows]
        return {name: value for name, value in values if math.isfinite(value)}

    def ready(self, expr, value):
        with suppress(OSError):
            return list(self.ask(expr).values()) == [value]


@pytest.fixture
def prometheus(moodwire, workspace, tmp_path):
    """The shipped configuration, with addresses in place of Compose's names."""
    own, *workers = free_ports(3)
    for port in workers:
        moodwire.start("worker", "--port", port, "--watches", ROOT / "config/watches.toml")
    # The trainer's own metrics, without the minutes that a refit takes.
    trainer = TrainerMetrics(workspace.workspace)
    figures = [Comparison("agreement", 100, 0.9, 0.8, 0.8, "gain")]
    trainer.refit(Verdict("promoted", "It is better.", figures=figures), 1.0)
    server, _ = start_http_server(0, "127.0.0.1", trainer.registry)

    config = yaml.safe_load((ROOT / "grafana/prometheus/prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["rule_files"] = [str(ROOT / "grafana/prometheus/alerts.yml")]
    for job, ports in zip(config["scrape_configs"], (workers, [server.server_port]), strict=True):
        del job["dns_sd_configs"]
        job["static_configs"] = [{"targets": [f"127.0.0.1:{port}" for port in ports]}]
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
    command = [
        fetched("prometheus"),
        f"--config.file={tmp_path}/prometheus.yml",
        f"--storage.tsdb.path={tmp_path}/data",
        f"--web.listen-address=127.0.0.1:{own}",
    ]
    child = Child("prometheus", command, tmp_path / "prometheus.log")
    yield Prometheus(own, workspace.workspace)
    child.stop()
    server.shutdown()


def replay(servers, workspace, count):
    """Tweets of the last whole minute, so that they stay in the window for four more."""
    minute = datetime.fromtimestamp(time.time() - 60, UTC)
    producer = Producer(servers.confluent_options())
    for number, post in enumerate(itertools.islice(synthetic_posts(), count)):
        del post["timestamp_ms"]
        post["created_at"] = f"{minute:%a %b %d %H:%M:%S +0000 %Y}"
        if number % 7 == 0:
            post["retweeted_status"] = {"id_str": "1", "text": "what an awful phone"}
        producer.produce(workspace.topic("raw"), json.dumps(post), key=post["id_str"])
    producer.produce(workspace.topic("raw"), b"not JSON")
    assert producer.flush(60) == 0


def recount(servers, workspace, count, eventually):
    """The scores of the originals, by region and watch."""
    options = {"group.id": f"audit-{workspace.workspace}", "auto.offset.reset": "earliest"}
    posts = {}
    with closing(Consumer(servers.confluent_options() | options)) as consumer:
        consumer.subscribe([workspace.topic("scored")])

        def read_all():
            records = [json.loads(message.value()) for message in consumer.consume(count, 0.5)]
            posts.update((str(post["origin"]), post) for post in records)
            return len(posts) == count

        eventually(read_all)
    scores = defaultdict(list)
    for post in posts.values():
        region = post["region"] or {"country": "unplaced", "state": None}
        if not post["repost"] and post["score"] is not None:
            names = filter(None, ["world", region["country"], region["state"]])
            for scope in itertools.product(names, ["()", *post["watches"]]):
                scores[scope].append(post["score"])
    return scores


def test_every_panel_has_data_and_regional_figures_equal_a_recount(
    prometheus, servers, workspace, eventually
):
    count = 1500
    sharing = "count(count by (instance) (moodwire_lag_records))"
    eventually(lambda: prometheus.ready(sharing, 2), 240)
    replay(servers, workspace, count)
    scores = recount(servers, workspace, count, eventually)
    world = 'moodwire_mood_posts{level="world", window="5m", lang="", watch=""}'
    eventually(lambda: prometheus.ready(f"count({world} == {len(scores['world', '()'])})", 2))
    eventually(lambda: prometheus.ready("sum(moodwire_records_total)", count + 1))
    assert prometheus.ready("count(moodwire_records_total > 0)", 2)

    assert [panel for panel, expr in QUERIES.items() if not prometheus.ask(expr)] == []
    for board in BOARDS:
        assert prometheus.ask(board["annotations"]["list"][0]["expr"], "version")
        for variable in board["templating"]["list"]:
            if found := re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]):
                assert set(prometheus.ask(*found.groups())) - {None}
    rules = [rule for group in prometheus.get("rules")["groups"] for rule in group["rules"]]
    assert {rule["health"] for rule in rules} == {"ok"}
    for name in set(re.findall(r"moodwire_\w+", " ".join(rule["query"] for rule in rules))):
        assert prometheus.ask(name), name

    def means(pattern, watch="()"):
        found = {
            match[1]: fmean(values)
            for (region, name), values in scores.items()
            if name == watch and len(values) >= FLOOR and (match := re.fullmatch(pattern, region))
        }
        assert len(found) >= 3
        return pytest.approx(found, abs=1e-4)

    for watch in ("()", "Phone"):
        assert prometheus.ask(QUERIES["Mood by country", "A"], watch=watch) == means("(..)", watch)
    assert prometheus.ask(QUERIES["Mood by US state, all posts", "A"]) == means("US-(..)")
    for region in {region for region, _ in scores}:
        volume = prometheus.ask(QUERIES["Original posts scored", "A"], region=region)
        assert volume == {region: len(scores[region, "()"])}
    assert prometheus.ready(QUERIES["Workers", "A"], 2)
