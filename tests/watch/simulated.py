"""Records as ranks would leave them, for jobs that this machine cannot run."""

import dataclasses
import struct

from ompibuild.records import rank_watch
from ompibuild.records.rank_watch import MEMORIES, Entry, Kind, State

SECOND = 10**9
_HEADER = {"format": 1, "state": State.FINALIZED, "ready": SECOND, "last_seen": 11 * SECOND}
_HEADER |= {"host": "node", "cores": "0-7", "pml": "ucx", "gpu": -1, "sees_all_streams": 1}
_ENTRY_FIELDS = [*Entry._fields[:4], "file", "position", "stamp", *Entry._fields[5:]]
_THREAD_FIELDS = [field.name for field in dataclasses.fields(rank_watch.ThreadCall)][:-1]


def call(name, line=1, kind=Kind.COLLECTIVE, memory="host", calls=1, **more):
    place = {"file": "/src/app.py", "position": line}
    counts = {"calls": calls, "messages": calls}
    return {"call": name, "kind": kind, "memory": MEMORIES.index(memory), **place, **counts, **more}


def on_gpu(own, visible=1):
    gpus = "".join(f"uuid{each} 0000:0{each}:00.0\n" for each in range(visible))
    return {"gpus": gpus, "gpu": own, "uses_gpu": 1}


def write_rank(folder, rank, size, calls=(), inside=None, job=1, **header):
    """`inside` has the fields of the first call's thread, for a rank that did not finish."""
    texts = bytearray(1)

    def number(value):
        if not isinstance(value, str):
            return value
        texts.extend(value.encode() + b"\0")
        return len(texts) - len(value.encode()) - 1

    def row(fields, values):
        return struct.pack(f"={len(fields)}q", *(number(values.get(name, 0)) for name in fields))

    threads = b""
    if inside is not None:
        header = {"state": State.RUNNING, **header}
        peers = inside.get("peers", ())
        threads = row(_THREAD_FIELDS, {"entry": 1, "since": 2 * SECOND, "tag": -1, **inside})
        threads += struct.pack(f"={len(peers) + 1}q", len(peers), *peers)
    values = _HEADER | {"rank": rank, "size": size, "entries": len(calls), **header}
    start = b"ompiwtch" + row(rank_watch._Header._fields, values) + threads
    table = b"".join(row(_ENTRY_FIELDS, each) for each in calls)
    start = start.ljust(rank_watch._TEXTS_AT, b"\0") + texts
    file = folder / f"rank-{rank}-{job:x}-{job * 10**6 + rank:x}.watch"
    file.write_bytes(start.ljust(rank_watch._ENTRIES_AT, b"\0") + table)
    return file


def write_large_job(folder, size=1024, lines=200):
    """Eight ranks a host, stuck in a ring of sends."""
    for rank in range(size):
        calls = [call("MPI_Send", 7, Kind.MESSAGE, "device", calls=0)]
        calls += [
            call("MPI_Allreduce", 10 + line, calls=100, bytes=800, time=10**6, quickest_time=5000)
            for line in range(lines)
        ]
        inside = {"peers": [(rank + 1) % size], "sends": 1, "tag": 3}
        gpus = on_gpu(rank % 8, 8)
        gpus["gpus"] = gpus["gpus"].replace("uuid", f"uuid-{rank // 8}-")
        write_rank(folder, rank, size, calls, inside, host=f"node{rank // 8:03}", **gpus)
