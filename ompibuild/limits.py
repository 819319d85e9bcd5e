"""The size past which an input is refused. docs/reference/limits.md has the same table."""

MAX_PREFIX_BYTES = 255
MAX_RANKS = 1024  # in verify's ring, and in a list of hosts
MAX_RANKS_WITH_LISTED_LINKS = 128  # past it, the JSON's `links` has only the bad ones,
MAX_LISTED_BAD_LINKS = 1000  # and at most so many. `link_matrix` always has all
MAX_JOB_SLOTS = 1_000_000  # in a job of PBS, LSF or Grid Engine
MAX_NODES = 4096  # with --each-node
MAX_BASELINE_BYTES = 256 << 20
MAX_TEXT_BYTES = 1 << 20  # the site's file, a recipe, a host file, the input of arch
MAX_FIELD_LENGTH = 1000  # a Slurm option, a GPU's name
MAX_RECORD_BYTES = 16 << 20  # a manifest, a pack's header, a patch, any other stored record
MAX_RUN_FILE_BYTES = 8 << 20
# Tiny values cost their parser many times their size.
MAX_JSON_VALUES = 4_000_000  # in a baseline or a stored record
MAX_TOML_VALUES = 10_000  # in the site's file or a recipe; each part of a dotted key counts
MAX_NESTING = 64  # of lists, tables and dotted keys in any of those

MAX_TARBALL_BYTES = 512 << 20
MAX_UNPACKED_BYTES = 2 << 30
# A small archive may unpack to 64 MiB, a larger one to 100 times its size. Releases stay under 20.
ALWAYS_UNPACKED_BYTES = 64 << 20
MAX_EXPANSION = 100
MAX_MEMBERS = 100_000  # of an archive or a source folder
MAX_DEPTH = 64
MAX_WHEEL_HEADERS_BYTES = 64 << 20

MAX_MESSAGE_BYTES = 256 << 20  # in bench
MAX_GATHERED_BYTES = 1 << 30

MAX_LOGS = 2_000  # in a folder that explain reads
MAX_FILES = 200_000
MAX_WATCHED_RANKS = 65_536
