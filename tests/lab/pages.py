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


def commands_shown():
    pages = [lab_source() / "README.md", *sorted(lab_source().glob("*/README.md"))]
    blocks = [
        block for page in pages for block in re.findall(r"```sh\n(.*?)```", page.read_text(), re.S)
    ]
    return [line for block in blocks for line in re.sub(r"\\\n +", "", block).splitlines()]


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
PYTHON_PINGPONG = "ompibuild run -n 2 --no-context -- python3 -m mpi4py pingpong.py"
COMPARE = "python3 4-pi/compare.py"
DEBUGGER = (
    "cuda-gdb -q -batch -ex 'set cuda break_on_launch application' -ex run "
    "-ex 'break overrun.cu:8' -ex continue "
    "-ex 'cuda thread 31' -ex 'print i' -ex 'print n' build-debug/overrun"
)

EXPECTED = {
    'eval "$(ompibuild env)"': Expected([], needs="nothing"),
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
    RUN + "python3 1-hello/hello.py": Expected(both_ranks(r"on \S+: .*GPU"), needs="nothing"),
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
            "^The plot is in build/pi.png$",
        ],
        needs="nothing",
    ),
    "python3 4-pi/check.py build/starter_mpi": Expected(UNTOUCHED, status=1, needs="nothing"),
    "python3 4-pi/check.py build/starter_gpu": Expected(UNTOUCHED, status=1),
    "python3 4-pi/check.py build/solution_mpi": Expected(ACCEPTED, needs="nothing"),
    "python3 4-pi/check.py build/solution_gpu": Expected(ACCEPTED),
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
}
