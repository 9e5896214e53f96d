"""The Python client keeps its time-outs, with Debian's grpcio and with conda-forge's newest."""

import json
import os
import sys
from pathlib import Path

import pytest

from impatient_clients import LIMIT
from programs import ROOT, call

PYTHONS = {"debian": sys.executable, "conda-forge": os.environ.get("NIGHTJAR_CONDA_PYTHON", "")}


@pytest.mark.parametrize("source", PYTHONS)
def test_a_mute_host_and_a_frozen_daemon_are_given_up_in_time(daemon, source):
    if not Path(PYTHONS[source]).is_file():
        pytest.skip("conda-forge's Python is absent: see packages/conda-forge.txt")
    seconds = json.loads(call(PYTHONS[source], Path(__file__).with_name("impatient_clients.py"),
                              daemon.address, str(daemon.program.process.pid),
                              env=os.environ | {"PYTHONPATH": str(ROOT / "client/python/src")}))
    print(seconds)
    # gRPC's own waits are 20 s or more, so there is room for a busy machine.
    assert seconds.pop("pinging") < 8
    assert len(seconds) == 6 and all(LIMIT - 0.3 < taken < LIMIT + 4 for taken in seconds.values()), seconds
