"""Which checks run, and in which order. Each isolates one cause."""

from ompibuild.checks import pingpong, quick
from ompibuild.checks.calls.in_binary import binary_calls
from ompibuild.checks.calls.rows import calls, speed
from ompibuild.checks.gpu import c_program, driver, hardware, memory, mpi_first, path
from ompibuild.checks.host import (
    launch_settings,
    network,
    programs,
    python,
    shared_memory,
    stack,
    startup,
    ucx,
)
from ompibuild.checks.links.rows import links
from ompibuild.checks.static import binary, build_facts, environment, files, linkage

FULL = (
    environment.tmpdir,
    environment.home,
    environment.modules,
    files.installed_files,
    build_facts.ompi_info,
    build_facts.cuda_built,
    build_facts.cuda_plugins,
    build_facts.cuda_enabled,
    build_facts.plugin_setting,
    linkage.libraries,
    linkage.run_paths,
    environment.no_stub,
    environment.ucx_tls,
    startup.first_launch,
    launch_settings.launch_settings,
    startup.plugin_path,
    programs.c_program,
    programs.fortran_program,
    python.packages,
    python.mpi4py,
    pingpong.on_host,
    pingpong.on_host_without_ucx,
    ucx.loaded_ucx,
    network.network,
    driver.driver,
    driver.cupy,
    driver.cupy_kernel,
    hardware.hardware,
    driver.cuda_query,
    pingpong.on_gpu,
    pingpong.on_gpu_without_ucx,
    links,
    path.gpu_path,
    mpi_first.mpi_first,
    calls,
    stack.stack,
    speed,
    c_program.c_gpu,
    memory.gpu_memory,
    shared_memory.shared_memory,
    binary.users_program,
    binary_calls,
)
QUICK = (quick.packages, quick.driver, quick.mpi4py, quick.cuda_query, quick.gpu_pingpong)
# Every staged build gets these.
STAGE = (
    environment.home,
    files.installed_files,
    build_facts.ompi_info,
    build_facts.cuda_built,
    build_facts.cuda_plugins,
    linkage.libraries,
    linkage.run_paths,
    programs.staged_mpicc,
)
# A stage that is to replace an install gets these too.
STAGE_LAUNCH = (startup.first_launch, startup.plugin_path, programs.c_program)
