"""Timing and memory, measured the same way for us and for the peers."""

import json
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import psutil


@dataclass
class Row:
    job: str
    peer: str
    ours: float
    theirs: float | None
    quality: str


def best_time(function, repeats=3):
    """The shortest of several runs, in seconds, and the last result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return min(times), result


def watched(command, cwd=None, env=None):
    """Run a command. Returns its seconds, the peak memory of all its processes in GB, and its output."""
    start, peak = time.perf_counter(), 0
    with subprocess.Popen(
        command, cwd=cwd, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as child:
        while True:
            try:
                output, _ = child.communicate(timeout=0.05)
                break
            except subprocess.TimeoutExpired:
                peak = max(peak, _memory(child.pid))
    if child.returncode:
        raise RuntimeError(output)
    return time.perf_counter() - start, peak / 1e9, output


def _memory(pid):
    try:
        parent = psutil.Process(pid)
        return sum(process.memory_info().rss for process in [parent, *parent.children(recursive=True)])
    except psutil.Error:
        return 0


def isolated(function, *arguments, repeats=3):
    """Time a module-level function in a fresh process: its best seconds, peak GB, and result."""
    code = (
        f"import json, harness, {function.__module__} as module;"
        f"print(json.dumps(harness.best_time(lambda: module.{function.__name__}(*{arguments!r}), {repeats})))"
    )
    _, memory, output = watched([sys.executable, "-W", "ignore", "-c", code], Path(__file__).parent)
    seconds, result = json.loads(output.splitlines()[-1])
    return seconds, memory, result
