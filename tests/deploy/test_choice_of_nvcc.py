"""Which CUDA compiler the build takes, among stand-ins for those that machines have."""

import shutil
import subprocess

import pytest

from programs import ROOT, TIMEOUT


def nvcc(folder, release, complaint=None):
    folder.mkdir(parents=True)
    compiling = f"echo '{complaint}' >&2; exit 1" if complaint else "exit 0"
    (folder / "nvcc").write_text(f"""#!/bin/sh
[ "$1" = --version ] && echo "Cuda compilation tools, release {release}, V{release}.89" && exit
{compiling}
""")
    (folder / "nvcc").chmod(0o755)
    return str(folder / "nvcc")


@pytest.fixture
def choose(tmp_path):
    """Gives the choice and what was said, on a machine that has only what is under `tmp_path`."""
    script = tmp_path / "choose.cmake"
    script.write_text(f'include("{ROOT}/cmake/Nvcc.cmake")\n'
                      'nightjar_choose_nvcc(chosen)\nfile(WRITE chosen.txt "${chosen}")\n')

    def run(*definitions, **variables):
        result = subprocess.run(
            [shutil.which("cmake"), f"-DNIGHTJAR_TOOLKITS={tmp_path}/local", *definitions, "-P", script],
            cwd=tmp_path, env={"PATH": f"{tmp_path}/bin:{tmp_path}/opt"} | variables, capture_output=True,
            text=True, timeout=TIMEOUT)
        assert result.returncode == 0, result.stderr
        return (tmp_path / "chosen.txt").read_text(), result.stderr

    return run


def test_debians_nvcc_gives_a_build_for_the_cpu_and_the_reason(choose, tmp_path):
    old = nvcc(tmp_path / "bin", "11.8")
    for definitions in [], [f"-DCMAKE_CUDA_COMPILER={old}"]:  # as a failed configuration leaves it
        chosen, said = choose(*definitions)
        assert chosen == "" and "for the CPU alone" in said
        assert said.count(f"{old} is not used: it is CUDA 11.8, and 13 is needed") == 1


def test_a_toolkit_that_works_is_found_behind_those_that_do_not(choose, tmp_path):
    nvcc(tmp_path / "bin", "11.8")
    nvcc(tmp_path / "local/cuda/bin", "12.4")
    nvcc(tmp_path / "local/cuda-13.10/bin", "13.10", "cufft.h: No such file or directory")
    nvcc(tmp_path / "local/cuda-13.0/bin", "13.0")
    newest = nvcc(tmp_path / "local/cuda-13.2/bin", "13.2")
    chosen, said = choose()
    assert chosen == newest and "cufft.h: No such file" in said and "CPU" not in said
    on_path = nvcc(tmp_path / "opt", "13.0")
    assert choose()[0] == on_path


def test_the_users_own_choice_comes_first(choose, tmp_path):
    nvcc(tmp_path / "local/cuda/bin", "13.0")
    own = nvcc(tmp_path / "own/bin", "13.1")
    assert choose(CUDA_HOME=str(tmp_path / "own")) == choose(CUDACXX=own) == (own, "")
    assert choose(f"-DCMAKE_CUDA_COMPILER={own}") == (own, "")
