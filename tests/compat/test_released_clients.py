"""The release's clients, with the release's .proto files, work against this daemon."""

import os
import shutil
import sys
from pathlib import Path

from google.protobuf.descriptor_pb2 import FileDescriptorSet

import release
from e2e.stacks import assert_true_stars
from installation import LAUNCHER
from programs import ROOT, call

HERE = Path(__file__).parent


def definitions(folder):
    return sorted(str(file.relative_to(folder)) for file in folder.rglob("*.proto"))


def build_cpp_client(folder):
    """One unit, with relative paths, so that ccache has it from the last run."""
    release.extract(folder, "client/library", "proto")
    call("protoc", "-I", "proto", "--cpp_out=.", "--grpc_out=.", *definitions(folder / "proto"),
         f"--plugin=protoc-gen-grpc={shutil.which('grpc_cpp_plugin')}", cwd=folder)
    shutil.copy(HERE / "released_client.cc", folder)
    sources = sorted(file.relative_to(folder) for file in folder.rglob("*.cc"))
    # Each of protoc's files has private arrays of these two names.
    (folder / "all.cc").write_text("".join(
        f"#define schemas schemas{number}\n#define file_default_instances instances{number}\n"
        f'#include "{source}"\n' for number, source in enumerate(sources)))
    call(*LAUNCHER, "g++", "-std=c++20", "-O0", "-w", "-I.", "-c", "all.cc", cwd=folder)
    libraries = call("pkg-config", "--libs", "grpc++", "protobuf", "absl_statusor", "absl_random_random")
    call("g++", "all.o", "-o", "program", *libraries.split(), cwd=folder)
    return folder / "program"


def assert_reduced_the_night(lines, folder, night):
    assert lines.count("answer FRAME_STATUS_CALIBRATION") == len(night.calibrations)
    assert lines.count("answer FRAME_STATUS_STACKED") == len(night.science)
    assert {"watched 5 frames", "watched PRODUCT_KIND_LIVE_STACK", "finished 5 frames"} <= set(lines)
    assert (folder / "finished.fits").read_bytes() == (folder / "fetched.fits").read_bytes()
    assert_true_stars(folder / "fetched.fits", night.truth)


def test_the_released_cpp_client_submits_watches_finishes_and_fetches(daemon, ccd_night, tmp_path):
    client = build_cpp_client(tmp_path / "release")
    output = call(client, daemon.address, tmp_path, *ccd_night.calibrations, *ccd_night.science)
    assert_reduced_the_night(output.splitlines(), tmp_path, ccd_night)


def test_the_released_python_client_submits_watches_finishes_and_fetches(daemon, ccd_night, tmp_path):
    source = release.extract(tmp_path / "release", "client/python") / "client/python/src"
    output = call(sys.executable, HERE / "released_client.py", daemon.address, tmp_path,
                  *ccd_night.calibrations, *ccd_night.science, env=os.environ | {"PYTHONPATH": str(source)})
    assert output.startswith(f"package {source}/nightjar\n")
    assert_reduced_the_night(output.splitlines(), tmp_path, ccd_night)


def wire_format(proto, scratch):
    """Each field, enum value and call, with all that a peer relies on."""
    call("protoc", "-I", proto, "-o", scratch, *definitions(proto))
    found = set()

    def add(scope, messages, enums):
        found.update((scope, enum.name, value.name, value.number) for enum in enums for value in enum.value)
        for message in messages:
            name = f"{scope}.{message.name}"
            found.update((name, field.name, field.number, field.type, field.type_name, field.label,
                          field.HasField("oneof_index") and message.oneof_decl[field.oneof_index].name)
                         for field in message.field)
            add(name, message.nested_type, message.enum_type)

    for file in FileDescriptorSet.FromString(scratch.read_bytes()).file:
        add(file.package, file.message_type, file.enum_type)
        found.update((file.package, service.name, method.name, method.input_type, method.output_type,
                      method.client_streaming, method.server_streaming)
                     for service in file.service for method in service.method)
    return found


def test_every_released_call_field_and_enum_value_is_still_there(tmp_path):
    released = wire_format(release.extract(tmp_path, "proto") / "proto", tmp_path / "released")
    assert len(released) > 250
    assert released - wire_format(ROOT / "proto", tmp_path / "present") == set()
