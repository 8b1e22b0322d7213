import json
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from moodwire.cli.app import app
from moodwire.stream.watches import Watches
from tests.programs import fetched

ROOT = Path(__file__).parent.parent
OURS = ["worker", "trainer", "feed"]


@pytest.fixture(scope="module")
def services():
    done = subprocess.run(
        [fetched("docker-compose"), "config", "--format", "json"],
        cwd=ROOT,
        env={},
        capture_output=True,
    )
    assert (done.returncode, done.stderr) == (0, b"")
    return json.loads(done.stdout)["services"]


def parsed(service, monkeypatch):
    for name, value in service["environment"].items():
        monkeypatch.setenv(name, value or "https://example.org")
    return app.parse_args(service["command"], exit_on_error=False)[1].kwargs


@pytest.mark.parametrize("name", OURS)
def test_the_program_accepts_each_command_and_takes_up_its_variables(services, monkeypatch, name):
    settings = parsed(services[name], monkeypatch).values()
    taken = {
        f"MOODWIRE_{field.upper()}": str(value)
        for group in settings
        for field, value in vars(group).items()
    }
    for variable, value in services[name]["environment"].items():
        assert taken[variable] == (value or "https://example.org")


def test_prometheus_and_the_health_checks_ask_at_the_ports_that_are_served(services, monkeypatch):
    ports = {
        "worker": parsed(services["worker"], monkeypatch)["settings"].port,
        "trainer": parsed(services["trainer"], monkeypatch)["settings"].trainer_port,
    }
    config = yaml.safe_load((ROOT / "grafana/prometheus/prometheus.yml").read_text())
    lookups = [job["dns_sd_configs"][0] for job in config["scrape_configs"]]
    assert {lookup["names"][0]: lookup["port"] for lookup in lookups} == ports
    for name, port in ports.items():
        assert f":{port}/" in services[name]["healthcheck"]["test"][-1]


def test_ports_are_on_loopback_and_images_are_pinned(services):
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}
    dockerfile = (ROOT / "Dockerfile").read_text()
    images = [service["image"] for name, service in services.items() if name not in OURS]
    for image in images + re.findall(r"^FROM (\S+)", dockerfile, re.MULTILINE):
        assert re.search(r":v?\d+\.\d+\.\d+", image)
    assert re.findall(r"^USER (\S+)", dockerfile, re.MULTILINE) == ["moodwire"]


def test_every_file_that_is_mounted_or_copied_exists(services):
    volumes = [volume for service in services.values() for volume in service["volumes"]]
    mounted = [volume["source"] for volume in volumes if volume["type"] == "bind"]
    copies = re.findall(r"^COPY (?!--)(.+) \S+$", (ROOT / "Dockerfile").read_text(), re.MULTILINE)
    assert [path for path in mounted + " ".join(copies).split() if not (ROOT / path).exists()] == []
    assert Watches(ROOT / "config/watches.toml").names
