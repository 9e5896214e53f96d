"""A program written against the release's installed headers builds against this installation.

NIGHTJAR_EACH_HEADER=1 also compiles each header alone, which takes some minutes.
"""

import os
import subprocess
from pathlib import Path

import pytest

import release
from installation import build_project
from programs import call

PROJECT = """cmake_minimum_required(VERSION 3.25)
project(Released LANGUAGES CXX)
find_package(Nightjar 0.1 REQUIRED COMPONENTS pipeline)
add_executable(program program.cc)
target_link_libraries(program PRIVATE Nightjar::pipeline)
"""


def build_program(folder, text, prefix):
    (folder / "CMakeLists.txt").write_text(PROJECT)
    (folder / "program.cc").write_text(text)
    build_project(folder, prefix)
    return folder / "build/program"


def errors_in(text, prefix):
    command = ["g++", "-std=c++20", "-fsyntax-only", "-w", "-Iinclude/nightjar", "-xc++", "-"]
    result = subprocess.run(command, input=text, capture_output=True, text=True, cwd=prefix)
    return result.stderr if result.returncode else ""


def files_in(root, pattern):
    return sorted(str(file.relative_to(root)) for file in root.glob(pattern))


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    return release.extract(tmp_path_factory.mktemp("release"), "pipeline")


@pytest.fixture(scope="module")
def uses(released):
    """For each released header, C++ that uses all that it declared."""
    pytest.importorskip("clang.cindex")
    import declarations
    return declarations.PRELUDE, declarations.uses_by_header(released, files_in(released, "pipeline/**/*.h"))


def test_a_program_with_every_changed_name_builds_and_stacks(prefix, ccd_night, tmp_path):
    program = build_program(tmp_path, Path(__file__).with_name("released_names.cc").read_text(), prefix)
    assert call(program, *ccd_night.science).splitlines() == [
        "stars 1 0 bin 1", *["seated 1 fits 1"] * len(ccd_night.science), "slices 3"]


def test_the_released_paths_and_the_api_are_all_that_is_outside_internal(prefix, released):
    paths = files_in(released, "pipeline/**/*.h") + files_in(released, "pipeline/**/*.def")
    assert len(paths) == 128
    assert files_in(prefix / "include/nightjar", "pipeline/**/*.*") == sorted([*paths, "pipeline/api.h"])


def test_every_released_declaration_compiles_and_links(prefix, uses, tmp_path):
    prelude, by_header = uses
    text = prelude + "".join(by_header.values())
    assert text.count("void Use") > 500 and "::nightjar::SweptFrame::seat" in text
    build_program(tmp_path, text + "int main() {}\n", prefix)


@pytest.mark.skipif("NIGHTJAR_EACH_HEADER" not in os.environ, reason="it is slow: set NIGHTJAR_EACH_HEADER=1")
def test_each_released_header_gives_its_declarations_alone(prefix, uses):
    prelude, by_header = uses
    errors = {header: errors_in(prelude + text, prefix) for header, text in by_header.items()}
    assert {header: text for header, text in errors.items() if text} == {}


def test_the_api_leaves_the_released_names_free(prefix):
    names = "Workshop Seat SeatedFrame Slices Catalogue Catalog Spectrum Misfits Field".split()
    own = "".join(f"enum class {name} {{ kOwn }};" for name in names)
    assert errors_in(f'#include "pipeline/api.h"\nnamespace nightjar {{ {own} }}', prefix) == ""
