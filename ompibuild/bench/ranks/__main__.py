"""Time one kind of buffer. The interpreter may be any that has mpi4py, without ompibuild."""

import importlib
import sys

if __name__ == "__main__":
    helpers, results, *words = sys.argv[1:]
    # `timing` is in this folder and `probes` in verify's; each becomes a top-level package.
    sys.path.insert(1, helpers)
    journal = importlib.import_module("probes.journal").Journal(results)
    importlib.import_module("timing.main").main(journal, words)
