"""The last release's sources, from git's history."""

import io
import shutil
import subprocess
import tarfile

import pytest

from programs import ROOT

COMMIT = "8276127"


def extract(folder, *paths):
    """Skips the test where there is no history, as in a tarball or a shallow clone."""
    git = ["git", "-C", ROOT]
    look = [*git, "cat-file", "-e", COMMIT]
    if not shutil.which("git") or subprocess.run(look, capture_output=True).returncode:
        pytest.skip(f"the history lacks the release, commit {COMMIT}")
    packed = subprocess.run([*git, "archive", COMMIT, *paths], check=True, capture_output=True).stdout
    with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
        archive.extractall(folder)
    return folder
