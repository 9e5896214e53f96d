import shutil

import pytest

from programs import ROOT


@pytest.fixture(scope="session")
def context(tmp_path_factory):
    """The files that `docker build` is given, as Docker's own library reads .dockerignore."""
    build = pytest.importorskip("docker.utils.build")
    lines = (ROOT / ".dockerignore").read_text().splitlines()
    patterns = [line for line in lines if not line.startswith("#")]
    folder = tmp_path_factory.mktemp("context")
    for name in build.exclude_paths(str(ROOT), patterns, "deploy/docker/Dockerfile"):
        if not (ROOT / name).is_dir():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name, follow_symlinks=False)
    return folder
