"""cmake/Layers.cmake, on small trees of its own."""

import shutil
import subprocess

import pytest

from programs import ROOT

LAYERS = ROOT / "cmake" / "Layers.cmake"
pytestmark = pytest.mark.skipif(not shutil.which("cmake"), reason="cmake is not installed")


def complaint(*arguments):
    result = subprocess.run(["cmake", *arguments], capture_output=True, text=True)
    return " ".join(result.stderr.split()) if result.returncode else ""


@pytest.mark.parametrize("file, header, refusal", [
    ("server/a.cc", '"pipeline/b.h"', None),
    ("pipeline/a.cc", '"server/b.h"', "pipeline may not use server"),
    ("pipeline/sky/a.h", '"../../gpu/b.h"', "pipeline may not use gpu"),
    ("pipeline/a.cc", "<cuda_runtime.h>", "pipeline may not use cuda"),
    ("gpu/a.cu", "<grpcpp/grpcpp.h>", "gpu may not use grpc"),
    ("client/library/a.cc", '"pipeline/b.h"', "client/library may not use pipeline"),
    ("pipeline/sky/a.cc", '"pipeline/steps/b.h"', None),
    ("pipeline/steps/a.cc", '"pipeline/sky/b.h"', "whose folder comes later"),
    ("pipeline/fits/tiles/a.cc", '"../../imaging/b.h"', "whose folder comes later"),
    ("server/storage/a.cc", '"server/registry/b.h"', "whose folder comes later"),
    ("server/a.cc", '"server/daemon/b.h"', None),
    ("server/sundries/a.cc", "<vector>", "has no place in the order"),
])
def test_an_include_against_an_arrow_is_refused(tmp_path, file, header, refusal):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(f"#include {header}\n")
    said = complaint(f"-DROOT={tmp_path}", "-P", LAYERS)
    assert (refusal in said and file in said) if refusal else not said


def test_a_link_against_an_arrow_is_refused(tmp_path):
    (tmp_path / "empty.c").touch()
    layers = ["proto", "pipeline", "gpu", "server", "client/library", "client/cli"]
    for layer in layers:
        (tmp_path / layer).mkdir(parents=True)
        name = "nightjar_" + layer.split("/")[-1]
        (tmp_path / layer / "CMakeLists.txt").write_text(f"add_library({name} {tmp_path}/empty.c)\n")
    (tmp_path / "CMakeLists.txt").write_text(
        "\n".join(
            [
                "cmake_minimum_required(VERSION 3.25)",
                "project(Trial C)",
                "function(nightjar_sources)",
                "endfunction()",
                "add_custom_target(nightjar)",
                "add_custom_target(nightjard)",
                *(f"add_subdirectory({layer})" for layer in layers),
                "target_link_libraries(nightjar_gpu PRIVATE nightjar_pipeline ${ALSO})",
                f"include({LAYERS})",
            ]
        )
    )
    configure = ["-G", "Ninja", "-S", tmp_path, "-B", tmp_path / "build"]
    assert not complaint(*configure)
    assert "gpu may not use server" in complaint(*configure, "-DALSO=nightjar_server")
