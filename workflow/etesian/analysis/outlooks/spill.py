"""Arrays that wait in a file without a name, so that memory does not grow with them."""

import tempfile

import numpy as np

from etesian.analysis.running import Workspace


def spilled(workspace: Workspace, shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """Full of zeros."""
    workspace.scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=workspace.scratch) as file:
        return np.memmap(file, dtype, shape=shape)
