"""Every command that the checks run, as values. The dry run prints these same ones."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ompibuild.checks.launch import Launch
from ompibuild.checks.layout import tool_of
from ompibuild.checks.options import VerifyOptions
from ompibuild.process import Argv, shell_line

RANKS_FOLDER = Path(__file__).parent / "ranks"
KIB, MIB = 1 << 10, 1 << 20
HOST_SIZES = (1, 1021, 64 * KIB + 1, MIB + 3, 4 * MIB)
GPU_SIZES = (
    *(1, 8, 63, 1021, 4 * KIB, 4 * KIB + 1, 64 * KIB + 1),
    *(MIB, 4 * MIB, 16 * MIB + 3, 64 * MIB, 256 * MIB),
)
MPI_FIRST_SIZES = (8, 64 * KIB + 1, 4 * MIB, 256 * MIB)
PLUGIN_PATH = "OMPI_MCA_mca_base_component_path"
PLUGIN_PATH_LABEL = "plug-in path of this rank:"
_SHOW_LOAD_ERRORS = {"OMPI_MCA_mca_base_component_show_load_errors": "1"}
# These make the ranks say which transports they chose. Higher levels print for each message.
_SHOW_TRANSPORTS = {
    "OMPI_MCA_pml_base_verbose": "10",
    "OMPI_MCA_btl_base_verbose": "1",
    "OMPI_MCA_btl_smcuda_cuda_ipc_verbose": "5",
}
WITHOUT_UCX = {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "^uct,openib,ofi"}


@dataclass(frozen=True)
class Command:
    argv: Argv
    assignments: Mapping[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        return shell_line(self.argv, self.assignments)


@dataclass(frozen=True)
class Commands:
    options: VerifyOptions
    launch: Launch
    env: Mapping[str, str]

    def ompi_info(self) -> Command:
        return Command([self._tool("ompi_info"), "--all", "--parsable"], _SHOW_LOAD_ERRORS)

    def link_flags(self) -> Command:
        return Command([self._tool("mpicc"), "--showme"])

    def show_plugin_path(self) -> Command:
        return self._launched(["/bin/sh", "-c", f'echo "{PLUGIN_PATH_LABEL}${PLUGIN_PATH}"'])

    def compile_hello(self, program: Path, compiler: Path | None = None) -> Command:
        argv = [self._tool("mpicc"), RANKS_FOLDER / "hello.c", Path("-o"), program]
        return Command(argv, {"OMPI_CC": str(compiler)} if compiler else {})

    def run_hello(self, program: Path, results: Path, *, library_path: bool) -> Command:
        without = [] if library_path else ["/bin/sh", "-c", 'unset LD_LIBRARY_PATH; exec "$0" "$1"']
        return self._launched([*without, program, results], _SHOW_LOAD_ERRORS)

    def import_packages(self) -> Command:
        return Command([self.options.python, "-c", "import mpi4py, numpy"])

    def device_alone(self, results: Path) -> Command:
        return Command(self._python("device", results, ()))

    def probe(
        self, name: str, results: Path, words: Iterable[object], settings: Mapping[str, str]
    ) -> Command:
        shown = {**_SHOW_LOAD_ERRORS, **(_SHOW_TRANSPORTS if name in ("host", "pingpong") else {})}
        return self._launched(self._python(name, results, words), {**shown, **settings})

    def _tool(self, name: str) -> Path:
        return tool_of(self.options.prefix, name)

    def _python(self, probe: str, results: Path, words: Iterable[object]) -> Argv:
        # -m mpi4py makes one rank's exception end them all.
        start = [str(self.options.python), "-m", "mpi4py", str(RANKS_FOLDER)]
        return [*start, probe, str(results), *map(str, words)]

    def _launched(self, program: Argv, settings: Mapping[str, str] | None = None) -> Command:
        assignments = {**self.launch.assignments(self.env), **(settings or {})}
        return Command(self.launch.argv(program, self.env), assignments)
