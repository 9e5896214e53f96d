"""The image, the Compose files and the GitHub workflow, as far as they can be checked unrun."""

import json
import os
import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

from programs import BIN, ROOT, TIMEOUT, http_request, run

yaml = pytest.importorskip("yaml")

DOCKER = ROOT / "deploy/docker"


def call(program, *arguments, **variables):
    if not shutil.which(program):
        pytest.skip(f"{program} is absent: see packages/conda-forge.txt")
    environment = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ} | variables
    return subprocess.run([program, *arguments], capture_output=True, text=True, timeout=TIMEOUT, cwd=ROOT,
                          env=environment)


def compose(*files, **variables):
    options = [f"--file={DOCKER / name}" for name in files]
    return call("docker-compose", "--env-file=/dev/null", *options, "config", "--format=json", **variables)


def services(*files):
    result = compose(*files, GRAFANA_PASSWORD="chosen")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["services"]


def mounted(service, path):
    """The checkout's file that the container sees at `path`."""
    [source] = [volume["source"] for volume in service["volumes"] if volume["target"] == path]
    return Path(source)


def test_the_images_context_holds_all_that_is_compiled(context, tmp_path):
    """test_packages.py does the rest of `./run package` from it."""
    result = call("cmake", "-S", context, "-B", tmp_path, "--preset", "release", "-DNIGHTJAR_CUDA=OFF")
    assert result.returncode == 0, result.stderr
    inputs = call("ninja", "-C", tmp_path, "-t", "inputs", "nightjar", "nightjard").stdout.splitlines()
    sources = [Path(name) for name in inputs if name.startswith(f"{context}/")]
    assert len(sources) > 300 and [path for path in sources if not path.exists()] == []
    # CMake finds files by pattern, and would not miss one. Nor has it listed headers or CUDA sources.
    folders = {path.relative_to(context).parts[0] for path in sources}
    needed = call("git", "ls-files", "-z", *folders, "compat", "packages", "run").stdout.split("\0")
    assert len(needed) > 300 and [name for name in needed if not (context / name).exists()] == []
    for names in re.findall(r"^COPY (?!--from)(.+) \S+$", (DOCKER / "Dockerfile").read_text(), re.MULTILINE):
        assert all((context / name).exists() for name in names.split())


def test_the_image_finds_the_driver_where_gke_mounts_it(start_daemon, tmp_path, monkeypatch):
    last_stage = (DOCKER / "Dockerfile").read_text().split("\nFROM ")[-1]
    [folders] = re.findall(r"^ENV .*\bLD_LIBRARY_PATH=(\S+)", last_stage, re.MULTILINE)
    shutil.copytree(BIN.parent / "mock-nvml", tmp_path / "usr/local/nvidia/lib64")
    monkeypatch.setenv("LD_LIBRARY_PATH", ":".join(f"{tmp_path}{folder}" for folder in folders.split(":")))
    assert start_daemon("--device", "cpu").metric("nightjar_gpu_memory_total_bytes") > 0


def test_compose_has_no_default_password():
    result = compose("compose.yaml")
    assert result.returncode != 0 and "GRAFANA_PASSWORD" in result.stderr


@pytest.mark.parametrize("overrides", [[], ["compose.gpu.yaml"]])
def test_compose_publishes_on_loopback_and_mounts_files_that_exist(overrides):
    found = services("compose.yaml", *overrides)
    assert found.keys() == {"nightjard", "prometheus", "grafana"}
    for service in found.values():
        assert {port["host_ip"] for port in service["ports"]} == {"127.0.0.1"}
        for volume in service["volumes"]:
            assert volume["type"] == "volume" or Path(volume["source"]).is_file() and volume["read_only"]
    assert ("nvidia" in json.dumps(found["nightjard"].get("deploy"))) == bool(overrides)
    assert found["nightjard"]["image"] == "nightjar:" + run("--version").stdout.split()[-1]


def test_prometheus_may_scrape_the_daemon_by_its_name_under_compose(start_daemon, tmp_path):
    found = services("compose.yaml")
    config = mounted(found["nightjard"], "/etc/nightjar/nightjard.toml")
    flags = "--config", config, "--profiles", tmp_path
    checked = call(BIN / "nightjard", *flags, "--data-dir", tmp_path, "--check")
    assert checked.returncode == 0, checked.stderr

    [group] = yaml.safe_load(mounted(found["prometheus"], "/etc/prometheus/targets.yml").read_text())
    [target] = group["targets"]
    name, port = target.split(":")
    assert name in found and tomllib.loads(config.read_text())["http"] == f"0.0.0.0:{port}"
    daemon = start_daemon(*flags)  # whose own flags keep it on loopback
    assert b"nightjar_healthy 1" in http_request(f"http://{daemon.http}/metrics", headers={"Host": target})


def test_the_workflow_is_sound_and_calls_the_projects_checks():
    path = ROOT / ".github/workflows/ci.yml"
    result = call("actionlint", path)
    assert result.returncode == 0, result.stdout + result.stderr
    workflow = yaml.safe_load(path.read_text())
    assert workflow["permissions"] == {"contents": "read"}
    assert {"run": ".ci/run"} in workflow["jobs"]["check"]["steps"]
