"""An earlier commit of Etesian, unpacked from git, as a peer to run side by side."""

import io
import os
import subprocess
import tarfile
from pathlib import Path

COMMIT = "27edd7c"


def unpacked(folder):
    """The folder that holds its Snakefile."""
    tree = Path(folder) / COMMIT
    if not tree.exists():
        archive = subprocess.check_output(["git", "archive", COMMIT], cwd=Path(__file__).parent.parent)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(tree)
    return tree


def environment(tree):
    """For a process that shall import Etesian from `tree`."""
    return os.environ | {"PYTHONPATH": str(tree / "workflow")}
