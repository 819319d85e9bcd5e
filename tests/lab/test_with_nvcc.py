"""The lab's CUDA programs, built as on a login node: with nvcc, and with no GPU."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.lab.pages import EXPECTED, assert_as_the_page_says
from tests.lab.student import Student, assert_shows, need, plain_env

pytestmark = pytest.mark.real

NO_WARNING = r"\A(?![\s\S]*[Ww]arning)"
STUB_SOURCE = "".join(
    f"int {name}(void) {{ return 34; }}\n"  # CUDA_ERROR_STUB_LIBRARY
    for name in ("cuInit", "cuDriverGetVersion", "cuDeviceGetCount", "cuGetErrorName")
)


def student_with_nvcc(folder, prefix):
    need("nvcc", "make", "readelf")
    if Path("/dev/nvidiactl").exists():
        pytest.skip("for a machine with no GPU; the GPU tests cover this one")
    return Student(folder, prefix, plain_env(folder, os.environ["PATH"]), teacher=True)


@pytest.fixture(scope="module")
def stub(tmp_path_factory, real_prefix):
    """The option that names a stub, where the lab has none to find in the install."""
    if (real_prefix / "share/ompibuild/stubs/libcuda.so").exists():
        return ""
    library = tmp_path_factory.mktemp("stubs") / "libcuda.so"
    compile_it = ["cc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-xc", "-", "-o", library]
    subprocess.run(compile_it, input=STUB_SOURCE, text=True, check=True)
    return f"STUB={library}"


@pytest.fixture(scope="module")
def student(tmp_path_factory, real_prefix, stub):
    student = student_with_nvcc(tmp_path_factory.mktemp("student"), real_prefix)
    if stub:
        student.env.update([stub.split("=", 1)])
    assert_shows(student.run("make -j2"), ["^Found no GPU here", NO_WARNING])
    return student


def programs(student):
    sources = [*student.lab.glob("[0-9]-*/*.c"), *student.lab.glob("[0-9]-*/*.cu")]
    return {source.stem for source in sources} | {"pi_cpu_float", "pi_gpu_float"}


def assert_all_built(student, folder, prefix):
    assert programs(student) <= {file.name for file in (student.lab / folder).iterdir()}
    assert (student.lab / folder / "stubs/libcuda.so.1").is_file()
    dynamic = student.must(f"readelf -d {folder}/hello_driver").output
    assert "[libcuda.so.1]" in dynamic
    assert f"{prefix}/lib" in dynamic
    assert "stubs" not in dynamic


def test_make_builds_every_program_and_keeps_the_stub_out_of_the_run_path(student, real_prefix):
    assert_all_built(student, "build", real_prefix)


@pytest.mark.sample(0)
def test_cmake_builds_the_same_for_named_gpus(student, real_prefix, stub):
    need("cmake")
    student.must(f"cmake -B build-cmake -DGPUS=a100 {stub and '-D' + stub}")
    result = student.run("cmake --build build-cmake -j2 --verbose")
    flags = [r"compute_80.* -c \S.*/pi_gpu\.cu", r"code=\[sm_75\].* -c \S.*/wrong_arch\.cu"]
    assert_shows(result, [*flags, NO_WARNING])
    assert_all_built(student, "build-cmake", real_prefix)


@pytest.mark.parametrize("command", [c for c in EXPECTED if EXPECTED[c].needs == "nvcc"])
def test_commands_that_need_only_nvcc_do_as_the_page_says(student, command):
    assert_as_the_page_says(student.run(command))


def test_each_gpu_program_says_what_it_needs(student):
    names = {source.stem for source in student.lab.glob("[0-9]-*/*.cu")} - {"hello_driver"}
    assert len(names) > 10
    for name in names:
        result = student.run(f"build/{name} {'direct' if name == 'pingpong_gpu' else ''}")
        assert_shows(result, ["needs an NVIDIA GPU"], status=3)


def test_the_driver_program_needs_a_driver_and_names_a_stub(student):
    assert_shows(student.run("build/hello_driver"), ["libcuda.so.1: cannot open"], status=127)
    result = student.run("LD_LIBRARY_PATH=build/stubs build/hello_driver")
    assert_shows(result, ["CUDA_ERROR_STUB_LIBRARY"], status=1)


@pytest.mark.sample(0)
def test_the_tour_stops_at_the_gpu_programs_and_builds_nothing_twice(student):
    patterns = [" ok$", "The other programs need an NVIDIA GPU", r"\A(?![\s\S]* -o build)"]
    assert_shows(student.run("make run"), patterns)


@pytest.mark.sample(0)
def test_other_gpus_mean_a_new_build_and_unknown_ones_an_error(tmp_path, real_prefix):
    student = student_with_nvcc(tmp_path, real_prefix)
    assert_shows(student.run("make build/query GPUS=a100"), ["sm_80.* -o build/query"])
    assert_shows(student.run("make build/query GPUS=h100"), ["sm_90.* -o build/query"])
    assert_shows(student.run("make build/query GPUS=z999"), ["no flags for GPUS=z999"], status=2)
