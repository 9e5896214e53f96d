"""deploy/kubernetes, judged by a real API server. It has no nodes, so nothing is run by it."""

import copy
import json
import os
import shutil
import socket
import subprocess
import tomllib

import pytest

from haproxy import SHIPPED
from programs import BIN, ROOT, TIMEOUT, certificate, reserve_port, run, wait_until

yaml = pytest.importorskip("yaml")

FOLDER = ROOT / "deploy" / "kubernetes"
VARIANTS = ["base", "cpu", "mutual-tls"]


def need(*programs):
    if missing := [program for program in programs if not shutil.which(program)]:
        pytest.skip(f"{', '.join(missing)} not installed; see packages/conda-forge.txt")


def build(variant):
    """The objects by kind and name, without the hashes that kustomize gives to ConfigMaps."""
    need("kustomize")
    text = subprocess.run(["kustomize", "build", FOLDER / variant], check=True, stdout=subprocess.PIPE).stdout
    names = ((one, one["metadata"]["name"]) for one in yaml.safe_load_all(text))
    return {(one["kind"], name.rpartition("-")[0] if one["kind"] == "ConfigMap" else name): one
            for one, name in names}


def pod_of(workload):
    """What its controller would create. Only a pod is refused for breaking the security standard."""
    pod = {"apiVersion": "v1", "kind": "Pod", **copy.deepcopy(workload["spec"]["template"])}
    pod["metadata"] |= {"name": workload["metadata"]["name"] + "-0", "namespace": "nightjar"}
    for claim in workload["spec"].get("volumeClaimTemplates", []):
        name = claim["metadata"]["name"]
        pod["spec"]["volumes"].append({"name": name, "persistentVolumeClaim": {"claimName": name}})
    return pod


def container_of(workload):
    [container] = workload["spec"]["template"]["spec"]["containers"]
    return container


@pytest.fixture(scope="module")
def apply(tmp_path_factory):
    """Gives objects to `kubectl apply`, as a dry run on the server."""
    need("etcd", "kube-apiserver", "kubectl")
    folder = tmp_path_factory.mktemp("kubernetes")
    # Nothing of the user's own cluster, or of their HTTP proxy, reaches these programs.
    alone = {"cwd": folder, "env": {"PATH": os.environ["PATH"], "HOME": str(folder)}}
    certificate(folder, "api", "IP:127.0.0.1")
    token, port = os.urandom(16).hex(), reserve_port(tmp_path_factory)
    (folder / "tokens.csv").write_text(f"{token},test,1,system:masters\n")
    (folder / "kubeconfig").write_text(json.dumps({
        "apiVersion": "v1", "kind": "Config", "current-context": "test",
        "clusters": [{"name": "test", "cluster": {"server": f"https://127.0.0.1:{port}",
                                                  "certificate-authority": "api.crt"}}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}]}))
    clients, peers = (f"http://127.0.0.1:{reserve_port(tmp_path_factory)}" for _ in range(2))
    commands = [
        ["etcd", "--data-dir=etcd", f"--listen-client-urls={clients}", f"--advertise-client-urls={clients}",
         f"--listen-peer-urls={peers}", f"--initial-advertise-peer-urls={peers}",
         f"--initial-cluster=default={peers}"],
        ["kube-apiserver", f"--etcd-servers={clients}", "--bind-address=127.0.0.1", f"--secure-port={port}",
         "--advertise-address=127.0.0.1", "--external-hostname=127.0.0.1", "--endpoint-reconciler-type=none",
         "--tls-cert-file=api.crt", "--tls-private-key-file=api.key", "--token-auth-file=tokens.csv",
         "--service-account-issuer=https://127.0.0.1", "--service-account-key-file=api.crt",
         "--service-account-signing-key-file=api.key", "--service-cluster-ip-range=192.0.2.0/24",
         "--authorization-mode=RBAC", "--disable-admission-plugins=ServiceAccount"]]

    def kubectl(*arguments, objects=()):
        return subprocess.run(
            ["kubectl", "--kubeconfig=kubeconfig", *arguments],
            capture_output=True,
            text=True,
            input=yaml.safe_dump_all(objects),
            timeout=TIMEOUT,
            **alone,
        )

    def ready():
        assert all(server.poll() is None for server in servers), (folder / "log").read_text()[-3000:]
        return listening(port) and kubectl("get", "--raw=/readyz").returncode == 0

    with open(folder / "log", "w") as log:
        servers = [subprocess.Popen(command, stdout=log, stderr=log, **alone) for command in commands]
    try:
        wait_until(ready, "kube-apiserver")
        created = kubectl("apply", "-f", "-", objects=[build("base")["Namespace", "nightjar"]])
        assert created.returncode == 0, created.stderr
        yield lambda *objects: kubectl(
            "apply",
            "--dry-run=server",
            "--validate=strict",
            "--warnings-as-errors",
            "-f",
            "-",
            objects=objects,
        )
    finally:
        for server in servers:
            server.kill()
            server.wait()


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_api_server_takes_the_manifests_and_their_pods(apply, variant):
    objects = build(variant)
    pods = [pod_of(objects[key]) for key in (("StatefulSet", "nightjar"), ("Deployment", "proxy"))]
    result = apply(*objects.values(), *pods)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("(server dry run)") == len(objects) + 2


def test_the_api_server_refuses_a_misspelt_field_and_a_lax_pod(apply):
    daemons = build("base")["StatefulSet", "nightjar"]
    lax = pod_of(daemons)
    del lax["spec"]["containers"][0]["securityContext"]["capabilities"]
    container_of(daemons)["livenesProbe"] = container_of(daemons).pop("livenessProbe")
    for wrong, words in [(daemons, "livenesProbe"), (lax, 'violates PodSecurity "restricted')]:
        result = apply(wrong)
        assert result.returncode == 1 and words in result.stderr


def test_the_map_the_backends_the_services_and_the_pods_agree():
    objects = build("base")
    files, daemons = objects["ConfigMap", "proxy"]["data"], objects["StatefulSet", "nightjar"]
    assert files == {
        name: (SHIPPED / name).read_text() for name in ("haproxy.cfg", "daemons.cfg", "detectors.map")
    }
    pods = {f"nightjar-{i}" for i in range(daemons["spec"]["replicas"])}
    assert {line.split()[1] for line in files["detectors.map"].splitlines() if line[0] != "#"} == pods
    for pod in pods:
        backend = files["daemons.cfg"].split(f"backend {pod} from daemon\n")[1].split("\nbackend")[0]
        assert backend.count("server") == 1 and f"-{pod}:7470}}" in backend
        service = objects["Service", pod]["spec"]
        assert service["selector"] == {"statefulset.kubernetes.io/pod-name": pod}
        assert service["publishNotReadyAddresses"]
    assert container_of(daemons)["image"] == "nightjar:" + run("--version").stdout.split()[1]
    assert container_of(daemons)["resources"]["limits"]["nvidia.com/gpu"] == 1
    assert not any(kind == "Secret" for kind, _ in objects)


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_daemon_accepts_its_configuration(variant, tmp_path, device):
    objects = build(variant)
    container = container_of(objects["StatefulSet", "nightjar"])
    mounts = {mount["name"]: tmp_path / mount["mountPath"][1:] for mount in container["volumeMounts"]}
    for folder in mounts.values():
        folder.mkdir(parents=True)
    certificate(mounts["tls"], "ca", "DNS:authority")
    certificate(mounts["tls"], "tls", "DNS:nightjar", "ca")
    (mounts["tokens"] / "tokens.txt").write_text(f"submit {os.urandom(16).hex()}\n")

    text = objects["ConfigMap", "nightjard"]["data"]["nightjard.toml"]
    (mounts["configuration"] / "nightjard.toml").write_text(text.replace('"/', f'"{tmp_path}/'))
    arguments = [argument.replace("=/", f"={tmp_path}/").replace("$(POD_NAME)", "nightjar-0")
                 .replace("$(POD_NAMESPACE)", "nightjar") for argument in container["args"]]
    if variant != "cpu":
        arguments.append(f"--device={device}")
    result = subprocess.run([BIN / "nightjard", *arguments, "--check"], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    ports, settings = {port["name"]: port["containerPort"] for port in container["ports"]}, tomllib.loads(
        text
    )
    assert (settings["listen"], settings["http"]) == (f"0.0.0.0:{ports['grpc']}", f"0.0.0.0:{ports['http']}")


def test_prometheus_and_the_siblings_ask_each_daemon_by_a_name_that_it_knows():
    daemons = build("base")["StatefulSet", "nightjar"]
    assert "--http-name=$(POD_NAME).$(POD_NAMESPACE).svc" in container_of(daemons)["args"]
    job = yaml.safe_load((FOLDER / "prometheus-jobs.yml").read_text())["scrape_configs"][0]
    assert job["static_configs"][0]["targets"] == [
        f"nightjar-{i}.nightjar.svc:7471" for i in range(daemons["spec"]["replicas"])]
    settings = tomllib.loads((FOLDER / "base" / "nightjard.toml").read_text())
    assert settings["sibling"] == job["static_configs"][0]["targets"]
    need("promtool")
    subprocess.run(
        ["promtool", "check", "config", "--syntax-only", FOLDER / "prometheus-jobs.yml"], check=True
    )
