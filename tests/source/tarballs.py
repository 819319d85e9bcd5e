"""Make small tarballs that are shaped like Open MPI's."""

import bz2
import gzip
import hashlib
import io
import lzma
import random
import tarfile

MTIME = 1_700_000_000
COMPRESSORS = {
    "gz": lambda plain: gzip.compress(plain, mtime=0),
    "bz2": bz2.compress,
    "xz": lambda plain: lzma.compress(plain, preset=0),
    "": bytes,
}


def entry(name, content=b"", **attributes):
    header = tarfile.TarInfo(name)
    header.size, header.mtime = len(content), MTIME
    for key, value in attributes.items():
        setattr(header, key, value)
    return header, content


def symlink(name, target):
    return entry(name, type=tarfile.SYMTYPE, linkname=target)


def hard_link(name, target):
    return entry(name, type=tarfile.LNKTYPE, linkname=target)


def tar_of(entries, compression="gz"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for header, content in entries:
            tar.addfile(header, io.BytesIO(content))
    return COMPRESSORS[compression](buffer.getvalue())


def release(version="5.0.7", compression="gz", *, top="tree", filler=0, seed=0):
    stated = "# major=9\nmajor={}\nminor={}\nrelease={}\ngreek=\n".format(*version.split("."))
    return tar_of(
        [
            entry(f"{top}/3rd-party/VERSION", b"major=2\nminor=7\nrelease=1\n"),
            entry(f"{top}/configure", b"#!/bin/sh\n", mode=0o755),
            entry(f"{top}/VERSION", stated.encode()),
            entry(f"{top}/filler", random.Random(seed).randbytes(filler)),
        ],
        compression,
    )


def digest(content):
    return hashlib.sha256(content).hexdigest()
