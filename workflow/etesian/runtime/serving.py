"""Starts and stops the fork server from Snakemake's process, which must load no library itself."""

import atexit
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress

from etesian.runtime import ADDRESS

OFF_SWITCH = "ETESIAN_NO_FORKSERVER"
_started: dict[str, subprocess.Popen] = {}
"""By its address."""


def warm_up() -> None:
    """The server loads while the graph is built. Only Linux forks safely once libraries are loaded."""
    if _started or sys.platform != "linux" or os.environ.get(OFF_SWITCH):
        return
    with suppress(OSError), socket.socket(socket.AF_UNIX) as listener:
        # The folder is private, so no other user can have jobs run.
        address = os.path.join(tempfile.mkdtemp(prefix="etesian-"), "jobs")
        listener.bind(address)
        listener.listen(1024)
        command = [sys.executable, "-m", "etesian.runtime.forkserver", str(listener.fileno())]
        _started[address] = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[listener.fileno()])
        atexit.register(stop)


def start() -> None:
    """Have jobs use the server. It ends with this process."""
    warm_up()
    os.environ.pop(ADDRESS, None)
    for address in _started:
        os.environ[ADDRESS] = address


def stop() -> None:
    while _started:
        address, server = _started.popitem()
        server.kill()
        server.communicate()
        shutil.rmtree(os.path.dirname(address), ignore_errors=True)
