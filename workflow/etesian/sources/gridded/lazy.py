"""An xarray variable whose values are fetched on use, for formats that xarray does not lay out as we need."""

from collections.abc import Callable, Sequence

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

PRESENT = "has_message"
"""A coordinate that tells which of a variable's maps its file holds. The others are read as missing."""


class _Fetched(BackendArray):
    def __init__(self, shape: tuple[int, ...], fetch: Callable[[tuple[slice, ...]], np.ndarray]) -> None:
        self.shape, self.dtype, self.fetch = shape, np.dtype(np.float32), fetch

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.BASIC, self._read)

    def _read(self, key: tuple) -> np.ndarray:
        box = tuple(part if isinstance(part, slice) else slice(part, part + 1) for part in key)
        return self.fetch(box)[tuple(slice(None) if isinstance(part, slice) else 0 for part in key)]


def lazy_variable(
    dims: Sequence[str], shape: tuple[int, ...], fetch: Callable[[tuple[slice, ...]], np.ndarray], attrs: dict
) -> xr.Variable:
    """`fetch` takes a slice for each dimension."""
    return xr.Variable(dims, indexing.LazilyIndexedArray(_Fetched(shape, fetch)), attrs)
