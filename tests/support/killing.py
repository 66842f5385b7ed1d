"""Starts a run, and kills it."""

import os
import signal
import subprocess
import time
from contextlib import suppress


def start(command):
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, start_new_session=True
    )


def kill_after(command, jobs_started, seconds, everything):
    """Kill Snakemake with all its jobs, or alone. Returns whether it was still running."""
    with start(command) as process:
        for line in process.stdout:
            jobs_started -= line.startswith("localrule")
            if jobs_started <= 0:
                break
        time.sleep(seconds)
        is_running = process.poll() is None
        with suppress(ProcessLookupError):
            (os.killpg if everything else os.kill)(process.pid, signal.SIGKILL)
    return is_running
