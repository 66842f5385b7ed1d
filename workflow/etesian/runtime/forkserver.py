"""Holds the libraries loaded during one local run, and forks a fresh process for each job. See `launch.py`."""

import gc
import json
import os
import select
import shutil
import signal
import socket
import sys
import tempfile
from contextlib import suppress
from functools import cache
from importlib import import_module
from threading import Thread
from typing import NoReturn

from etesian.runtime.launch import prepare_process

_NEARLY_ALWAYS = ("etesian.stages.node", "etesian.runtime.cache:libraries", "netCDF4", "dask.array", "distributed")


@cache
def _prepare(entry: str) -> None:
    """Import a module. Of `module:function`, also call the function."""
    name, _, function = entry.partition(":")
    with suppress(Exception):  # the job will meet it too, and report it
        module = import_module(name)
        if function:
            getattr(module, function)()


@cache
def _load(*modules: str) -> None:
    for module in modules:
        _prepare(module)
    if "numba" in sys.modules:
        from etesian.methods.numerics.nearest import wake_numba

        with suppress(OSError):
            wake_numba()
    gc.freeze()


def _run(client: socket.socket, streams: list[int], argv: list[str], directory: str, environment: dict) -> NoReturn:
    from etesian.runtime import execution

    def leave_with_client() -> None:
        with suppress(OSError):
            client.recv(1)
        os._exit(1)

    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        for number, stream in enumerate([os.open(os.devnull, os.O_RDONLY), *streams]):
            os.dup2(stream, number)
        os.chdir(directory)
        os.environ.clear()
        os.environ.update(environment, OPENBLAS_NUM_THREADS="1")
        tempfile.tempdir = None
        Thread(target=leave_with_client, daemon=True).start()
        client.sendall(b".")
        client.sendall(bytes([execution.main(argv)]))
    finally:
        os._exit(0)


def _serve(listener: socket.socket) -> None:
    from etesian.runtime import execution

    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _load(*_NEARLY_ALWAYS)
    # Snakemake holds the other end of standard input.
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        with suppress(OSError, ValueError), listener.accept()[0] as client, client.makefile("rb") as lines:
            streams = socket.recv_fds(client, 1, 2)[1]
            try:
                argv, directory, environment = json.loads(lines.readline())
                job, _ = execution.parse(argv)
                _load(*job.modules(), *job.type.loads_late)
                if not os.fork():
                    listener.close()
                    _run(client, streams, argv, directory, environment)
            finally:
                for stream in streams:
                    os.close(stream)


if __name__ == "__main__":
    prepare_process()
    with socket.socket(fileno=int(sys.argv[1])) as given:
        try:
            _serve(given)
        finally:
            shutil.rmtree(os.path.dirname(given.getsockname()), ignore_errors=True)
            os._exit(0)
