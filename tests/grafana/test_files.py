import json
import subprocess
from pathlib import Path

import pytest
import yaml
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.cog.plugins import register_default_plugins
from grafana_foundation_sdk.models.dashboard import Dashboard

from grafana import build
from tests.programs import installed

GRAFANA = Path(build.__file__).parent


def promtool(*arguments):
    done = subprocess.run(
        [installed("promtool"), *arguments], cwd=GRAFANA / "prometheus", capture_output=True
    )
    assert done.returncode == 0, (done.stdout + done.stderr).decode()


def test_the_dashboards_on_disk_are_the_ones_that_the_script_builds():
    assert {path: path.read_text() for path in build.FOLDER.iterdir()} == build.files()


@pytest.mark.parametrize("name", ["mood", "operations"])
def test_a_dashboard_fits_grafanas_schema_and_names_the_provisioned_source(name):
    board = json.loads((build.FOLDER / f"{name}.json").read_text())
    del board["annotations"]["list"][0]["titleFormat"]
    register_default_plugins()
    # Reading drops any field that the schema lacks.
    assert json.loads(JSONEncoder().encode(Dashboard.from_json(board))) == board
    provisioned = yaml.safe_load((GRAFANA / "provisioning/datasources/prometheus.yml").read_text())
    targets = [target for panel in board["panels"] for target in panel["targets"]]
    uids = {user["datasource"]["uid"] for user in board["panels"] + targets}
    assert uids == {provisioned["datasources"][0]["uid"]}


def test_prometheus_accepts_its_configuration():
    promtool("check", "config", "prometheus.yml")


def test_each_alert_fires_on_its_cause_and_is_quiet_on_noise():
    promtool("test", "rules", "alerts_test.yml")
    rules, tests = (
        yaml.safe_load((GRAFANA / "prometheus" / name).read_text())
        for name in ("alerts.yml", "alerts_test.yml")
    )
    alerts = {rule.get("alert") for group in rules["groups"] for rule in group["rules"]} - {None}
    checks = [check for test in tests["tests"] for check in test["alert_rule_test"]]
    assert {(check["alertname"], "exp_alerts" in check) for check in checks} == {
        (alert, fires) for alert in alerts for fires in (True, False)
    }
