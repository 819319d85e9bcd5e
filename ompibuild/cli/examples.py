"""The examples that end each command's --help."""

EXAMPLES = {
    "install": (
        "ompibuild install --prefix ~/openmpi",
        "ompibuild install --prefix ~/stock --stock",
        "ompibuild install --prefix ~/debug --patch fix.patch -- --enable-debug",
        "ompibuild install --recipe ~/openmpi --version 5.0.10 --replace",
    ),
    "verify": (
        "ompibuild verify --prefix ~/openmpi",
        "ompibuild verify --slurm --partition gpu --nodes 4 --all-pairs",
        "ompibuild verify --each-node --hosts 'gpu[01-16]'",
    ),
    "doctor": ("ompibuild doctor", "ompibuild doctor --build-dir /scratch --json"),
    "explain": ("ompibuild explain slurm-1234.out", "ompibuild explain logs/latest"),
    "env": (
        'eval "$(ompibuild env)"',
        'eval "`ompibuild env --shell csh`"',
        "ompibuild env --shell fish | source",
    ),
    "module": ("ompibuild module --output ~/modules/openmpi/5.0.10-cuda.lua",),
    "run": (
        "ompibuild run -n 2 -- python pingpong.py",
        "ompibuild run --hostfile hosts --bind-to core -n 1 -- ./main : -n 7 ./worker",
        "ompibuild run --launcher srun --ntasks-per-node 4 -- ./app",
    ),
    "bench": ("ompibuild bench --plot bench.png", "ompibuild bench --tests allreduce,bcast --mps"),
    "tune": ("ompibuild tune --prefix ~/openmpi", "ompibuild tune --reset"),
    "pack": ("ompibuild pack --prefix ~/openmpi --output openmpi.pack",),
    "fetch": (
        "ompibuild fetch --cache-dir for-the-cluster",
        "ompibuild fetch --recipe recipe.toml --cache-dir for-the-cluster",
    ),
    "arch": ("ompibuild arch", "ompibuild arch --format cmake A100 H100"),
    "lab": ("ompibuild lab ~/mpi-lab", "ompibuild lab --teacher ~/teachers-lab"),
    "report": ("ompibuild report logs/latest --output run.html",),
    "list": ("ompibuild list --json",),
    "uninstall": ("ompibuild uninstall --prefix ~/openmpi",),
    "clean": ("ompibuild clean --dry-run",),
}
