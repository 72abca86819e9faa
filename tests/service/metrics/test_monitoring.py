"""The files under monitoring/, against a real Prometheus."""

import json
import os
import re
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx
import psutil
import pytest

from classmark.registry import Outcome
from tests.service.servers import add_version, serving, until

FOLDER = Path(__file__).parents[3] / "monitoring"

pytestmark = pytest.mark.skipif(
    not (shutil.which("prometheus") or os.environ.get("CLASSMARK_TEST_STRICT")),
    reason="Prometheus is not installed.",
)


def promtool(*arguments, text=None):
    result = subprocess.run(["promtool", *arguments], input=text, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


@contextmanager
def prometheus(folder, port):
    """Runs the shipped configuration, faster and on loopback."""
    text = (FOLDER / "prometheus.yml").read_text().replace("15s", "500ms")
    assert "classmark:8000" in text
    text = text.replace("classmark:8000", f"127.0.0.1:{port}")
    (folder / "prometheus.yml").write_text(text.replace("/etc/prometheus", str(FOLDER)))
    options = [f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/series"]
    process = psutil.Popen(["prometheus", *options, "--web.listen-address=127.0.0.1:0"])
    try:
        address = until(lambda: [c.laddr for c in process.net_connections() if not c.raddr], 60)[0]
        with httpx.Client(base_url=f"http://127.0.0.1:{address.port}", trust_env=False) as client:
            client.timeout = 60
            until(lambda: client.get("/-/ready").status_code == 200, 60)
            yield client
    finally:
        process.terminate()
        process.wait(60)


def test_every_alert_passes_its_tests():
    promtool("test", "rules", FOLDER / "alerts.test.yml")
    alerts = re.findall(r"alert: (\w+)", (FOLDER / "alerts.yml").read_text())
    fired = re.findall(r"- alertname: (\w+)", (FOLDER / "alerts.test.yml").read_text())
    assert set(alerts) == set(fired)


def test_every_query_finds_its_series_in_a_real_service(tmp_path):
    registry, _ = add_version(tmp_path, "mine", "joy")
    add_version(tmp_path, "mine", "joy", promote=False)
    dashboard = json.loads((FOLDER / "grafana/dashboards/classmark.json").read_text())
    waiting = {
        target["expr"].replace("$model", "mine").replace("$__rate_interval", "1m")
        for panel in dashboard["panels"]
        for target in panel["targets"]
    }
    settings = {"models": "mine", "shadow": "mine@2", "poll_seconds": 0.05}
    with serving(tmp_path, **settings) as server, prometheus(tmp_path, server.port) as client:
        registry.record("mine", outcome := Outcome(promoted=False, reason="No better."))

        def values(query):
            reply = client.get("/api/v1/query", params={"query": query}).json()
            assert reply["status"] == "success", (query, reply)
            return [float(r["value"][1]) for r in reply["data"]["result"] if r["value"][1] != "NaN"]

        def all_answered():
            server.predictions(model="mine", texts=["I love it", "So happy qqqzzz", ""])
            server.post("/predict", model="mine")
            server.post("/feedback", model="mine", text=os.urandom(8).hex(), label="joy")
            waiting.difference_update([query for query in waiting if values(query)])
            return not waiting

        try:
            until(all_answered, 60)
        finally:
            assert not waiting
        groups = client.get("/api/v1/rules").json()["data"]["groups"]
        for rule in (rule for group in groups for rule in group["rules"]):
            assert rule["health"] != "err", rule
            found = values(rule["query"])
            assert found or rule["type"] == "alerting", rule
            # An alert that names a missing series would stay quiet for ever.
            for name in re.findall(r"classmark[_:][\w:]+", rule["query"]):
                assert values(name), name

        share = server.metric("classmark_training_share", version="1", label="joy")
        assert values("classmark:label_drift:distance1h") == [pytest.approx(1 - share)]
        assert values("classmark_last_retraining_timestamp_seconds") == [outcome.time.timestamp()]
        promtool("check", "metrics", text=server.client.get("/metrics").text)
