"""The commands that the lab's pages show, and what each must print on a machine with a GPU."""

import re
from dataclasses import dataclass

from ompibuild.lab import lab_source
from tests.lab.student import assert_shows


@dataclass(frozen=True)
class Expected:
    patterns: list[str]
    status: int | None = 0  # None for any: NVIDIA's tools choose their own
    needs: str = "gpu"  # or "nvcc", or "nothing"


LESSONS = sorted(folder.name for folder in lab_source().glob("[0-9]-*"))


def commands_of(text):
    blocks = re.findall(r"```sh\n(.*?) *```", text, re.S)
    lines = (line for block in blocks for line in re.sub(r"\\\n +", "", block).splitlines())
    return [line.strip() for line in lines]


def commands_in(page):
    return commands_of((lab_source() / page).read_text())


def section(page, heading):
    text = (lab_source() / page).read_text()
    return re.search(rf"(?ms)^## {heading}\n(.*?)(?=^## |\Z)", text)[1]


def numbered(text):
    """A list's items by their numbers."""
    return dict(re.findall(r"(?ms)^(\d+)\. (.*?)(?=^\d+\. |\Z)", text))


def answers_to(lesson):
    return section("teacher/answers.md", lesson)


def lesson_commands():
    """Those of each lesson's page, then those of its answers."""
    return {
        lesson: [*commands_in(f"{lesson}/README.md"), *commands_of(answers_to(lesson))]
        for lesson in LESSONS
    }


def students_commands():
    pages = ["README.md", *(f"{lesson}/README.md" for lesson in LESSONS)]
    return [command for page in pages for command in commands_in(page)]


def teachers_commands():
    """Without the answers to lesson 6, which say for themselves what they print."""
    answers = (commands_of(answers_to(lesson)) for lesson in LESSONS if lesson != "6-logs")
    return [*commands_in("teacher/README.md"), *(each for some in answers for each in some)]


def in_an_answer(words):
    [command] = (each for each in commands_in("teacher/answers.md") if words in each)
    return command


def assert_as_the_page_says(result):
    expected = EXPECTED[result.command]
    assert_shows(result, expected.patterns, expected.status)


def table(title):
    sizes = (8, 65536, 4194304, 268435456)
    rows = "".join(rf" +{size} +[\d.]+ +[\d.]+\n" for size in sizes)
    return rf"^{title}\n.*GB/s\n{rows}every byte arrived right$"


def both_ranks(rest):
    return [rf"^rank {rank} of 2 {rest}" for rank in (0, 1)]


RUN = "ompibuild run -n 2 -- "
PI = r"precision=double n=100000000 pi=3\.1415926535[89]\d+ .* ok$"
HELLO_GPU = [r"^rank 0 of 2 .* GPU \d .* 2 squared is 4$", r"^rank 1 of 2 .* 3 squared is 9$"]
HOST_TOUR = [
    *both_ranks(r"on \S+$"),
    table("host buffers"),
    rf"pi_cpu\n{PI}",
    rf"pi_mpi\n(?:[^$\n].*\n)*{PI}",
]
GPU_TOUR = [*HELLO_GPU, table("GPU buffers"), rf"every byte arrived right\n(?s:.*){PI}"]
ACCEPTED = ["^Your program is right"]
UNTOUCHED = ["WRONG: every share is 0"]

MAKE = "make -j8"
MAKE_DEBUG = "make -j8 DEBUG=1"
MAKE_FOR_OTHERS = 'make -j8 GPUS="a100 h100"'
CMAKE = ["cmake -B build-cmake", "cmake --build build-cmake -j8"]
STAGED = RUN + "build/pingpong_gpu staged"
DIRECT = RUN + "build/pingpong_gpu direct"
MPI_FIRST = "ompibuild run -n 2 --no-context -- build/pingpong_gpu mpi-first"
SLOW_PATH = f"OMPI_MCA_pml=ob1 {MPI_FIRST}"
PYTHON_PINGPONG = "ompibuild run -n 2 --no-context -- ompibuild-python -m mpi4py pingpong.py"
COMPARE = "ompibuild-python 4-pi/compare.py"
DEBUGGER = (
    "cuda-gdb -q -batch -ex 'set cuda break_on_launch application' -ex run "
    "-ex 'break overrun.cu:8' -ex continue "
    "-ex 'cuda thread 31' -ex 'print i' -ex 'print n' build-debug/overrun"
)

CUDA_PROBES = "grep -n -E 'cuda (header|library)|have cuda support|^CUDA support'"
FAST_AGAIN = in_an_answer("ob1")

# The teacher's pages. Some of these add a program to the lab.
FOR_THE_TEACHER = {
    "ompibuild-python 4-pi/check.py build/solution_mpi": Expected(ACCEPTED, needs="nothing"),
    "ompibuild-python 4-pi/check.py build/solution_gpu": Expected(ACCEPTED),
    in_an_answer("build/small"): Expected([r"(.* \d\.\d GB/s\n){5}every byte came back right"]),
    FAST_AGAIN: Expected([table("GPU buffers, MPI started first")]),
    in_an_answer("for n in"): Expected(
        [
            r"float n=1000 .* error=\S+e-08",
            r"float n=100000000 .* error=\S+e-08",
            r"double n=1000000 .* error=\S+e-14",
            r"double n=100000000 .* error=\S+e-13",
        ],
        needs="nothing",
    ),
    in_an_answer("pi_mpi_gpu 1"): Expected([r"n=1 pi=3\.2.* ok$"]),
    in_an_answer("unchecked"): Expected([r"\Athe kernel ran and gave (?!42$)"], status=1),
    in_an_answer("both_wait"): Expected(["^fail  stuck at both_wait", "0 -> 1 -> 0"], status=None),
}

EXPECTED = {
    MAKE: Expected([r"code=sm_\d+.* -o build/hello_gpu$", r"-o build/hello_driver .*-lcuda$"]),
    "make run": Expected([*HOST_TOUR, *GPU_TOUR]),
    MAKE_DEBUG: Expected([r" -g -G .* -o build-debug/pi_gpu$"]),
    MAKE_FOR_OTHERS: Expected([r"sm_80.*sm_90.* -o build/pi_gpu$"]),
    CMAKE[0]: Expected(["Build files have been written"]),
    CMAKE[1]: Expected(["Built target pi_mpi_gpu", "Built target hello_driver"]),
    "cmake --build build-cmake --target run": Expected([*HOST_TOUR, *GPU_TOUR]),
    "make clean": Expected(["^rm -rf build build-debug$"]),
    "sbatch slurm/two_gpus.sbatch": Expected(GPU_TOUR),
    "sbatch slurm/two_nodes.sbatch": Expected(GPU_TOUR),
    # Lesson 1
    RUN + "build/hello_mpi": Expected(both_ranks(r"on \S+$"), needs="nothing"),
    RUN + "ompibuild-python 1-hello/hello.py": Expected(
        both_ranks(r"on \S+: .*GPU"), needs="nothing"
    ),
    RUN + "build/hello_gpu": Expected(HELLO_GPU),
    "readelf -d build/hello_driver | grep -E 'NEEDED|PATH'": Expected(
        [r"NEEDED.*\[libcuda\.so\.1\]", r"NEEDED.*\[libmpi\.so", r"\A(?![\s\S]*stubs)"],
        needs="nvcc",
    ),
    RUN + "build/hello_driver": Expected(both_ranks(r"sees [1-9]\d* GPU")),
    # Lesson 2
    "build/query": Expected([r"^GPU 0: \S", r"warp +32$", r"bandwidth +[1-9]\d+ GB/s"]),
    "build/bandwidth": Expected([r"(.* [\d.]+ GB/s\n){5}every byte came back right"]),
    # Lesson 3
    RUN + "build/pingpong_host": Expected([table("host buffers")], needs="nothing"),
    STAGED: Expected([table("GPU buffers, staged by hand")]),
    DIRECT: Expected([table("GPU buffers")]),
    MPI_FIRST: Expected([table("GPU buffers, MPI started first")]),
    SLOW_PATH: Expected([table("GPU buffers, MPI started first")]),
    PYTHON_PINGPONG: Expected([r"^ 268435456 bytes .* GB/s$", "^every byte arrived right$"]),
    # Lesson 4
    "build/pi_cpu": Expected([PI], needs="nothing"),
    "ompibuild run -n 3 -- build/pi_mpi": Expected([PI], needs="nothing"),
    "build/pi_gpu": Expected([PI]),
    RUN + "build/pi_mpi_gpu": Expected([PI]),
    COMPARE: Expected(
        [
            r"^1 core +3\.1415926535\d+ .* 1\.0$",
            r"^1 core, float +3\.141592",
            r"^master \+ 4 workers +3\.1415926535",
            "^(The plot is in build/pi.png$|No plot: it needs matplotlib)",
        ],
        needs="nothing",
    ),
    "ompibuild-python 4-pi/check.py build/starter_mpi": Expected(
        UNTOUCHED, status=1, needs="nothing"
    ),
    "ompibuild-python 4-pi/check.py build/starter_gpu": Expected(UNTOUCHED, status=1),
    # Lesson 5
    "LD_LIBRARY_PATH=build/stubs build/query": Expected(
        ["CUDA driver is a stub library"], status=3, needs="nvcc"
    ),
    "LD_LIBRARY_PATH=build/stubs build/query 2>&1 | ompibuild explain -": Expected(
        ["CUDA driver is a stub library", "LD_LIBRARY_PATH"], needs="nvcc"
    ),
    "build/wrong_arch 2>&1 | ompibuild explain -": Expected(
        ["no kernel image is available", "ompibuild arch"]
    ),
    "cuobjdump --list-elf build/wrong_arch": Expected([r"sm_75", r"\A(?![\s\S]*sm_(?!75))"]),
    "ompibuild arch": Expected([r"code=sm_\d+"]),
    RUN + "build/early_send": Expected([r"got 0: WRONG$"], status=1),
    "ompibuild run -n 2 --watch -- build/early_send": Expected(
        [r"(\d+) and got \1: right$", r"^fail  missing-sync at early_send\.cu:12$"]
    ),
    RUN + "env CUDA_LAUNCH_BLOCKING=1 build/early_send": Expected([r"(\d+) and got \1: right$"]),
    "build/race": Expected([r"^3[0-3] of 64 numbers are wrong$"], status=1),
    "compute-sanitizer --tool racecheck build/race": Expected(
        ["Race reported", r"race\.cu:13", r"race\.cu:14"], status=None
    ),
    "build/overrun": Expected([r"^0 of 30 numbers are wrong$"]),
    "compute-sanitizer build/overrun": Expected(
        ["Invalid __global__ write", r"overrun\.cu:8", r"thread \(30,0,0\)", r"thread \(31,0,0\)"],
        status=None,
    ),
    "make DEBUG=1 build-debug/overrun": Expected([], needs="nvcc"),
    DEBUGGER: Expected([r"^\$1 = 31$", r"^\$2 = 30$"]),
    "ncu --clock-control none --launch-count 1 build/pi_gpu 1000000 1 32": Expected(
        [
            "add_heights_kernel",
            r"Compute \(SM\) Throughput +% +0\.\d",
            r"too\s+small|only\s+1\s+block",
        ]
    ),
    # Lesson 6
    "head -n 4 6-logs/good/config.out": Expected(["^# Look for: "], needs="nothing"),
    "grep '^# exit status' 6-logs/good/*.out": Expected(
        [r"\A(\S+ exit status 0 after .*\n){10,}\Z"], needs="nothing"
    ),
    f"{CUDA_PROBES} 6-logs/good/config.out": Expected(
        [r"header .*\.\.\. found$", r"library .*\.\.\. found$", "CUDA support: yes"],
        needs="nothing",
    ),
    "grep -n 'CCLD.*cuda' 6-logs/good/make.out": Expected(["mca_btl_smcuda.la"], needs="nothing"),
    "grep '^# exit status' 6-logs/failed-build/*.out": Expected(
        ["config.out:# exit status 1 "], needs="nothing"
    ),
    f"{CUDA_PROBES} 6-logs/failed-build/config.out": Expected(
        [r"library .*\.\.\. not found$"], needs="nothing"
    ),
    "ompibuild explain 6-logs/failed-build": Expected(
        ["config.out:2506 ", "cause: configure found no libcuda.so"], needs="nothing"
    ),
    r"grep -n -E '^# \[(fail|skip)\]' 6-logs/failed-verify/verify.out": Expected(
        [r"\A.*\[fail\] plugin-path.*\n(.*\[skip\].* plugin-path failed\n)+\Z"], needs="nothing"
    ),
    "ompibuild explain 6-logs/failed-verify": Expected(["cause: PMIx hides"], needs="nothing"),
    **FOR_THE_TEACHER,
}
