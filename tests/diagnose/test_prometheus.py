import json
import re
from urllib.parse import quote

import pytest

from tests.diagnose.shop import Shop, fetch
from tests.support.paths import ROOT
from tests.support.ports import free_port
from tests.support.process import run

MONITORING = ROOT / "deploy/monitoring"
DASHBOARD = json.loads((MONITORING / "grafana.json").read_text())
PANEL_QUERIES = [target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"]]


@pytest.fixture
def shop(db, spawn):
    """One that has used each kind of metric."""
    shop = Shop(spawn, DATABASE_URL=db.url, UPSTREAM_URL=f"http://127.0.0.1:{free_port()}")
    shop.get("/checkout?count=10")
    return shop


def test_alert_rules():
    assert "SUCCESS" in run("promtool", "test", "rules", MONITORING / "alerts_test.yml").stdout


def test_metrics_are_well_formed_and_cover_the_rules_and_dashboard(shop):
    metrics = shop.admin("/metrics").text
    run("promtool", "check", "metrics", input=metrics)
    used = " ".join(PANEL_QUERIES) + (MONITORING / "alerts.yml").read_text()
    names = re.findall(r"\b(?:http|event_loop|process|eddy_pool|lane|db|tasks)_\w+", used)
    assert len(names) > 20 and set(names) <= set(re.findall(r"^\w+", metrics, re.M))


@pytest.mark.release
def test_prometheus_scrapes_and_answers_every_panel(shop, spawn, tmp_path):
    port, config = free_port(), tmp_path / "prometheus.yml"
    config.write_text(json.dumps({"scrape_configs": [{
        "job_name": "shop", "scrape_interval": "200ms",
        "static_configs": [{"targets": [f"127.0.0.1:{shop.admin_port}"]}]}]}))
    prometheus = spawn("/usr/bin/prometheus", f"--config.file={config}",
                       f"--storage.tsdb.path={tmp_path}/data",
                       f"--web.listen-address=127.0.0.1:{port}", ready="ready to receive")
    for query in PANEL_QUERIES:
        query = re.sub(r"\$job|\$instance", ".*", query).replace("$__rate_interval", "1m")
        prometheus.wait_until(
            lambda: json.loads(fetch(port, f"/api/v1/query?query={quote(query)}").text)
            ["data"]["result"], query)
