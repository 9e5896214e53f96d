"""The alert rules under promtool, and the dashboard against a real Prometheus that scrapes a busy daemon."""

import json
import math
import re
import shutil
import signal
import socket
import subprocess
import time
import urllib.error
import urllib.parse
from pathlib import Path

import pytest

from programs import BIN, ROOT, TIMEOUT, Daemon, http_request, wait_until

yaml = pytest.importorskip("yaml")
pytestmark = pytest.mark.skipif(not shutil.which("prometheus"), reason="Prometheus is absent")

SETTINGS = ROOT / "deploy/prometheus"
CASES = Path(__file__).with_name("alert_cases.yml")
RULES = [rule for group in yaml.safe_load((SETTINGS / "alerts.yml").read_text())["groups"]
         for rule in group["rules"]]
DASHBOARD = json.loads((ROOT / "deploy/grafana/nightjar.json").read_text())
PANELS = [panel for panel in DASHBOARD["panels"] if panel["type"] != "row"]
DETECTORS = ["left", "right"]


class Prometheus:
    """Runs the shipped configuration, sped up, with these targets."""

    def __init__(self, folder, targets):
        shutil.copytree(SETTINGS, folder, dirs_exist_ok=True)
        config = folder / "prometheus.yml"
        config.write_text(config.read_text().replace("15s", "500ms"))
        (folder / "targets.yml").write_text(yaml.safe_dump([{"targets": targets}]))
        self.moment = {}
        self.log = folder / "log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                ["prometheus", f"--config.file={config}", f"--storage.tsdb.path={folder}/data",
                 "--web.listen-address=127.0.0.1:0"], stderr=log)

    def await_start(self):
        def address():
            log = self.log.read_text()
            assert self.process.poll() is None, log
            return "ready to receive" in log and re.search(r'"Listening on" address=(\S+)', log)

        self.address = wait_until(address, "Prometheus")[1]

    def get(self, path, **parameters):
        url = f"http://{self.address}/api/v1/{path}?{urllib.parse.urlencode(parameters)}"
        try:
            return json.loads(http_request(url))["data"]
        except urllib.error.HTTPError as error:
            pytest.fail(f"{parameters}: {error.read().decode()}")

    def query(self, expression):
        """The labels and the value of each series."""
        return [(series["metric"], float(series["value"][1]))
                for series in self.get("query", query=expression, **self.moment)["result"]]

    def hold_if(self, *expressions):
        """Keeps to this moment if all of these have series: on a busy host, a later scrape may time out."""
        self.moment = {"time": time.time() - 2}  # no scrape from before then is still under way
        if not all(map(self.query, expressions)):
            self.moment = {}
        return self.moment


@pytest.fixture(scope="module")
def scraped(tmp_path_factory):
    """Prometheus, a daemon that it watched through two nights and a bad file, and one that is down."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LD_LIBRARY_PATH", str(BIN.parent / "mock-nvml"), prepend=":")
        daemon = Daemon(tmp_path_factory.mktemp("data"))
    silent = socket.socket()  # bound and not listening, so that the port is ours and refuses
    silent.bind(("127.0.0.1", 0))
    down = f"127.0.0.1:{silent.getsockname()[1]}"
    folder = tmp_path_factory.mktemp("prometheus")
    prometheus = Prometheus(folder, [daemon.http, down])
    try:
        prometheus.await_start()
        # A rate needs a sample from before the work.
        wait_until(lambda: prometheus.query("nightjar_healthy"), "the first scrape")
        for detector in DETECTORS:
            daemon.run("simulate", "--size", 256, "--detector", detector, "--object", detector)
            daemon.run("finish", detector)
        (folder / "bad.fits").write_bytes(b"SIMPLE  = nonsense")
        daemon.run("submit", folder / "bad.fits", expect=1)
        wait_until(lambda: prometheus.hold_if("nightjar_finish_seconds_count == 2", "count(up) == 2",
                                              'count(ALERTS{alertname="NightjarDown"}) == 1'),
                   "a scrape after the work")
        yield prometheus, daemon.http, down
    finally:
        prometheus.process.send_signal(signal.SIGKILL)
        prometheus.process.wait()
        daemon.kill()
        silent.close()


def filled(expression, instance=".*", detector=".*"):
    """As Grafana sends it."""
    values = {"instance": instance, "detector": detector, "__rate_interval": "1h", "__range": "3h"}
    return re.sub(r"\$(\w+)", lambda variable: values[variable[1]], expression)


def shown(prometheus, title, **variables):
    [panel] = [panel for panel in PANELS if panel["title"] == title]
    return prometheus.query(filled(panel["targets"][0]["expr"], **variables))


def promtool(*arguments):
    result = subprocess.run(["promtool", *arguments], capture_output=True, text=True, timeout=TIMEOUT)
    assert result.returncode == 0, result.stdout + result.stderr


def test_each_alert_both_fires_and_stays_quiet():
    promtool("check", "config", SETTINGS / "prometheus.yml")
    promtool("test", "rules", CASES)
    tried = {(check["alertname"], "exp_alerts" in check)
             for case in yaml.safe_load(CASES.read_text())["tests"] for check in case["alert_rule_test"]}
    assert tried == {(rule["alert"], fires) for rule in RULES for fires in (True, False)}


def test_each_alert_says_what_to_do_and_is_in_the_manual():
    manual = (ROOT / "docs/monitoring.md").read_text()
    for rule in RULES:
        assert rule["annotations"]["summary"] and rule["annotations"]["action"]
        assert re.search(rf"`{rule['alert']}` \| {rule['labels']['severity']} ", manual)


def test_the_daemon_has_every_series_that_the_alerts_use(scraped):
    prometheus, _, _ = scraped
    selectors = {found for rule in RULES for found in re.findall(r"nightjar_\w+(?:{.*?})?", rule["expr"])}
    assert len(selectors) > 15
    # The test's worker may be on the CPU.
    assert [s for s in selectors if not prometheus.query(s.replace('"cuda.*"', '"cuda.*|cpu"'))] == []
    for rule in RULES:
        if "nightjar-proxy" in rule["expr"]:
            continue
        metric = re.search(r"nightjar_\w+|\bup\b", rule["expr"])[0]
        named = set(re.findall(r"\$labels\.(\w+)", rule["annotations"]["summary"]))
        assert named <= prometheus.query(metric)[0][0].keys(), rule["alert"]


def test_prometheus_evaluates_the_alerts_and_sees_the_daemon_that_is_down(scraped):
    prometheus, _, down = scraped

    def rules():
        loaded = [rule for group in prometheus.get("rules")["groups"] for rule in group["rules"]]
        return all(rule["health"] != "unknown" for rule in loaded) and loaded

    assert {rule["name"]: rule["health"] for rule in wait_until(rules)} == {r["alert"]: "ok" for r in RULES}
    [(labels, _)] = prometheus.query('ALERTS{alertname="NightjarDown"}')
    assert labels["instance"] == down


def test_the_dashboards_variables_list_the_daemons_and_detectors(scraped):
    prometheus, up, down = scraped
    listed = {}
    for variable in DASHBOARD["templating"]["list"]:
        if variable["type"] == "query":
            selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            values = prometheus.get(f"label/{label}/values", **{"match[]": filled(selector)})
            listed[variable["name"]] = sorted(values)
    assert listed == {"instance": sorted([up, down]), "detector": DETECTORS}


@pytest.mark.parametrize("chosen", ["all", "one"])
def test_every_query_of_the_dashboard_gives_numbers(scraped, chosen):
    prometheus, up, _ = scraped
    variables = {"instance": up, "detector": "left"} if chosen == "one" else {}
    assert len(PANELS) > 20
    for panel in PANELS:
        assert panel["targets"] and panel["fieldConfig"]["defaults"]["unit"], panel["title"]
        for target in panel["targets"]:
            series = prometheus.query(filled(target["expr"], **variables))
            assert any(math.isfinite(value) for _, value in series), target["expr"]
            in_legend = set(re.findall(r"{{(\w+)}}", target["legendFormat"]))
            assert all(in_legend <= labels.keys() for labels, _ in series), target["legendFormat"]
            assert not prometheus.query(filled(target["expr"], instance="another")), target["expr"]


def test_the_dashboard_shows_what_happened(scraped):
    prometheus, up, down = scraped
    [health] = [panel for panel in PANELS if panel["title"] == "Health"]
    words = health["fieldConfig"]["defaults"]["mappings"][0]["options"]
    for instance, word in (up, "Healthy"), (down, "Down"), (".*", "Down"):
        [(_, value)] = shown(prometheus, "Health", instance=instance)
        assert words[f"{value:.0f}"]["text"] == word
    outcomes = {labels["outcome"] for labels, rate in shown(prometheus, "Frames by outcome") if rate > 0}
    assert outcomes >= {"stacked", "calibration"}
    [(labels, seeing)] = shown(prometheus, "Seeing", detector="right")
    assert labels["detector"] == "right" and 2 < seeing < 5
