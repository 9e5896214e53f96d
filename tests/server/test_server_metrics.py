"""What /metrics says of the cards, the workers and the disk, and how it says it."""

import re
import shutil
import subprocess
import time

import pytest

from daemons import MOCK_NVML, faulty_daemon
from programs import ROOT, wait_until
from wire import Wire, star_frame


@pytest.fixture
def mock_nvml(monkeypatch):
    """See mock_nvml.cc."""
    assert (MOCK_NVML / "libnvidia-ml.so.1").exists(), "build the target mock_nvml"
    monkeypatch.setenv("LD_LIBRARY_PATH", str(MOCK_NVML), prepend=":")


@pytest.fixture
def busy_page(mock_nvml, start_daemon):
    daemon = start_daemon()
    wire = Wire(daemon)
    answers = wire.submit([star_frame(0), star_frame(1, detector='a"b\\c\nd'), ({"id": "junk"}, b"junk")])
    wire.finish(answers[0].result.observation_id)
    return daemon.get("/metrics").decode()


def gpu_series(daemon):
    lines = [line.rsplit(" ", 1) for line in daemon.get("/metrics").decode().splitlines()]
    return {series: float(value) for series, value in lines if series.startswith("nightjar_gpu_")}


def test_the_manuals_table_has_the_metrics_and_labels_of_a_busy_daemon(busy_page):
    served = {}
    for name in re.findall(r"^# TYPE (\w+)", busy_page, re.M):
        series = re.findall(rf"^{name}(?:_count)?\{{(.*)\}} ", busy_page, re.M)
        served[name] = set(re.findall(r'(?:^|,)(\w+)="(?:[^"\\]|\\.)*"', ",".join(series)))
    documented = {}
    for row in re.findall(r"^\| `nightjar_.*", (ROOT / "docs" / "operating.md").read_text(), re.M):
        names, labels = row.split("|")[1:3]
        for name in re.findall(r"`(\w+)`", names):
            assert name not in documented
            documented[name] = set(re.findall(r"`(\w+)`", labels.split(":")[0]))
    assert served == documented


def test_the_metrics_keep_to_the_conventions_of_prometheus(busy_page):
    if not shutil.which("promtool"):
        pytest.skip("promtool is not installed")
    result = subprocess.run(["promtool", "check", "metrics"], input=busy_page, capture_output=True, text=True)
    assert (result.returncode, result.stdout + result.stderr) == (0, "")


def test_each_card_gives_the_readings_that_it_has_and_no_others(mock_nvml, start_daemon):
    large = '{gpu="0",model="Mock 80GB",uuid="GPU-00000000-mock"}'
    small = '{gpu="1",model="Mock 24GB",uuid="GPU-11111111-mock"}'
    assert gpu_series(start_daemon("--device", "cpu")) == {
        "nightjar_gpu_utilization_ratio" + large: 0.37,
        "nightjar_gpu_temperature_celsius" + large: 54,
        "nightjar_gpu_memory_used_bytes" + large: 20 << 30,
        "nightjar_gpu_memory_total_bytes" + large: 80 << 30,
        "nightjar_gpu_memory_used_bytes" + small: 3 << 30,
        "nightjar_gpu_memory_total_bytes" + small: 24 << 30,
    }


def test_unusable_nvml_is_said_once_and_only_where_a_gpu_works(mock_nvml, monkeypatch, start_daemon, capfd,
                                                               tmp_path):
    monkeypatch.setenv("MOCK_NVML", "mismatch")
    daemon = start_daemon("--device", "cpu")
    assert not gpu_series(daemon) and daemon.stop() == 0 and "NVML" not in capfd.readouterr().err
    with faulty_daemon(tmp_path, "--device", "cuda:0,cuda:1") as daemon:
        assert not gpu_series(daemon) and not gpu_series(daemon)
    [line] = [line for line in capfd.readouterr().err.splitlines() if "NVML" in line]
    assert "warning" in line and "the driver and the library differ" in line


@pytest.mark.parametrize("mode", ["hang", "hang-at-start"])
def test_a_driver_that_hangs_costs_only_its_own_readings(mode, mock_nvml, monkeypatch, start_daemon):
    monkeypatch.setenv("MOCK_NVML", mode)
    daemon = start_daemon("--device", "cpu")
    assert not gpu_series(daemon) and daemon.metric("nightjar_healthy") == 1 and daemon.stop() == 0


def test_busy_time_goes_to_the_worker_that_worked_and_the_disk_has_its_size(start_daemon):
    daemon = start_daemon("--device", "cpu,cpu")
    reducing = sum(
        answer.result.timings.reduce_seconds for answer in Wire(daemon).submit(map(star_frame, range(5)))
    )
    wait_until(lambda: daemon.metric("nightjar_worker_busy_seconds_total", worker=0) >= reducing > 0)
    assert daemon.metric("nightjar_worker_busy_seconds_total") < daemon.metric("nightjar_uptime_seconds")
    assert daemon.metric("nightjar_worker_busy_seconds_total", worker=1) == 0
    assert daemon.metric("nightjar_disk_total_bytes") == shutil.disk_usage(daemon.data_dir).total


def test_a_detectors_gauges_are_its_instruments_and_its_last_frame_outlasts_a_restart(daemon):
    def gauges():
        return [daemon.metric(f"nightjar_{name}", detector="default")
                for name in ("last_frame_timestamp_seconds", "fwhm_pixels")]

    wire = Wire(daemon)
    [private] = wire.submit([star_frame(0)], workspace="early")
    assert gauges()[1] == pytest.approx(private.result.quality.fwhm)
    [shared] = wire.submit([star_frame(1)])
    before = gauges()
    assert before[1] == pytest.approx(shared.result.quality.fwhm)
    wire.submit([star_frame(2)], workspace="trial")
    assert gauges() == before

    sent = time.time()
    wire.submit([star_frame(3, type="FRAME_TYPE_DARK")])
    last, fwhm = gauges()
    assert sent <= last <= time.time() and fwhm == before[1]
    daemon.kill()
    daemon.start()
    assert daemon.metric("nightjar_last_frame_timestamp_seconds") == pytest.approx(last, abs=0.01)
