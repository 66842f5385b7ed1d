"""Starts one job: `python -m etesian.runtime.launch LABEL LOG SPEC [NEEDS ...]`.

Loading the libraries takes longer than most jobs. So a local run keeps one process that has loaded them
(`forkserver.py`), and each job is a fork of that. Without one, as on a cluster, the job runs here.
"""

import json
import os
import socket
import sys

from etesian.runtime import ADDRESS


def _forked(argv: list[str]) -> int | None:
    """The job's exit status; None if no server has taken it."""
    with socket.socket(socket.AF_UNIX) as server:
        try:
            server.connect(os.environ[ADDRESS])
            socket.send_fds(server, [b"."], [1, 2])
            server.sendall(json.dumps([argv, os.getcwd(), dict(os.environ)]).encode() + b"\n")
            if not server.recv(1):
                return None
        except KeyError, OSError:
            return None
        if status := server.recv(1):
            return status[0]
    label = next(word for word in argv if not word.startswith("--"))
    print(f"error: {label}: killed, perhaps for want of memory; run again, with fewer cores if so", file=sys.stderr)
    return 1


def prepare_process() -> None:
    """Before NumPy loads."""
    import ctypes
    import gc

    # Our own threads share out the work. BLAS's would round differently on each core count.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    gc.set_threshold(50_000)
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        # glibc would hand each chunk's memory back to the system, and spend a third of a scan on getting it again.
        arenas, mapped_from, trimmed_from = -8, -3, -1
        for setting, value in ((arenas, 1), (mapped_from, 2**25), (trimmed_from, 2**28)):
            mallopt(setting, value)


def main(argv: list[str]) -> int:
    if (status := _forked(argv)) is not None:
        return status
    prepare_process()
    from etesian.runtime import execution

    return execution.main(argv)


if __name__ == "__main__":
    try:
        os._exit(main(sys.argv[1:]))  # all is written; unloading the libraries would take a quarter of a second
    except KeyboardInterrupt:
        os._exit(130)
