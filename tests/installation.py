"""The build, installed outside the checkout, and CMake projects that use it as a stranger's would."""

import fcntl
import os
import shutil

import pytest

from programs import BIN, call

LAUNCHER = ["ccache"] if shutil.which("ccache") else []


def install(folder):
    """Gives the prefix, which has been moved since, as a package's is."""
    if not (BIN.parent / "cmake_install.cmake").exists() or not shutil.which("cmake"):
        pytest.skip("the programs are not in a CMake build folder")
    # Installing writes into the build folder, and another of pytest's processes may be at it.
    with open(BIN.parent / "cmake_install.cmake") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        call("cmake", "--install", BIN.parent, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def build_project(project, prefix):
    """Builds into the project's folder `build`."""
    flags = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_CXX_COMPILER_LAUNCHER={''.join(LAUNCHER)}"]
    if os.environ.get("NIGHTJAR_SANITIZER") == "address":
        flags.append("-DCMAKE_EXE_LINKER_FLAGS=-fsanitize=address,undefined")
    call("cmake", "-S", project, "-B", project / "build", "-G", "Ninja", *flags)
    # With paths relative to the run's own folder, ccache has the objects from the last run.
    call("cmake", "--build", project / "build",
         env=os.environ | {"CCACHE_BASEDIR": os.path.commonpath([project, prefix])})
