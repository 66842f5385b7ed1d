"""Others' Zarr stores, read so that a chunk which a broken copy has lost is an error. Zarr would give fill values."""

import math
import os
import re
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import zarr
from zarr.abc.store import RangeByteRequest, SuffixByteRequest
from zarr.core.buffer import default_buffer_prototype
from zarr.storage import FsspecStore, LocalStore, WrapperStore

from etesian.data.notes import note
from etesian.errors import StudyError

_METADATA = ("zarr.json", ".zarray", ".zattrs", ".zgroup", ".zmetadata")
_NOT_IN_SHARD = 2**64 - 1
_ADVISED_BYTES = 2**20
"""Linux cuts longer advice short."""
MOST_PROBES = 500
"""Of a site's chunks, so many are looked for before it counts as empty throughout."""


@dataclass(frozen=True)
class Guard:
    """The one variable that is held to this, since a coordinate that equals its fill value is often left out."""

    variable: str
    time_dim: str
    sparse: bool


class _Chunks:
    """Which chunks of one array a store has. In a sharded array they are those within the shards."""

    def __init__(self, store: Any, name: str, guard: Guard) -> None:
        self.store, self.name, self.guard = store, name, guard
        array: Any = zarr.open_group(store, mode="r")[guard.variable]
        self.array = array
        self.counts = [math.ceil(size / chunk) for size, chunk in zip(self.array.shape, self.array.chunks, strict=True)]
        self.each_file = np.array(self.array.shards or self.array.chunks) // self.array.chunks
        self._shards: dict[tuple[int, ...], np.ndarray] = {}
        self._empty: set[tuple[int, ...]] = set()

    @cached_property
    def is_blosc(self) -> bool:
        return not self.array.shards and "blosc" in repr(self.array.compressors[-1:]).lower()

    def _key(self, file: tuple[int, ...]) -> str:
        return f"{self.guard.variable}/{self.array.metadata.encode_chunk_key(file)}"

    async def _held(self, file: tuple[int, ...]) -> np.ndarray:
        """For each chunk of a file, whether it is there."""
        if not self.array.shards:
            return np.full(self.each_file, await self.store.exists(self._key(file)))
        if file not in self._shards:
            codec, size = self.array.metadata.codecs[0], 16 * int(self.each_file.prod())
            length = size + 4 * ("crc32c" in repr(codec.index_codecs).lower())
            is_last = "end" in str(codec.index_location)
            part = SuffixByteRequest(length) if is_last else RangeByteRequest(0, length)
            index = await self.store.get(self._key(file), default_buffer_prototype(), part)
            offsets = np.uint64(_NOT_IN_SHARD) if index is None else np.frombuffer(index.to_bytes()[:size], "<u8")[::2]
            self._shards[file] = np.resize(offsets != _NOT_IN_SHARD, self.each_file)
        return self._shards[file]

    def _fill_is_missing(self) -> bool:
        fill, attrs = self.array.fill_value, self.array.attrs
        # In format 2, xarray takes the array's fill value for the code of missing values.
        is_code = self.array.metadata.zarr_format == 2 or fill in (attrs.get("_FillValue"), attrs.get("missing_value"))
        return fill is not None and bool(np.isnan(fill) or (is_code and fill != 0))

    async def _is_empty_throughout(self, chunk: tuple[int, ...]) -> bool:
        """Whether the chunk's sites have no chunk at any time, as under a land mask."""
        dims = list(getattr(self.array.metadata, "dimension_names", None) or self.array.attrs["_ARRAY_DIMENSIONS"])
        if self.guard.time_dim not in dims or not self._fill_is_missing():
            return False
        axis = dims.index(self.guard.time_dim)
        sites = (*chunk[:axis], *chunk[axis + 1 :])
        if sites in self._empty:
            return True
        if math.prod(self.counts) == self.counts[axis]:
            return False
        spread = np.linspace(0, self.counts[axis] - 1, min(self.counts[axis], MOST_PROBES)).round().astype(int)
        for step in sorted(spread.tolist(), key=lambda step: abs(step - chunk[axis])):
            file, within = np.divmod((*chunk[:axis], step, *chunk[axis + 1 :]), self.each_file)
            if (await self._held(tuple(file.tolist())))[tuple(within)]:
                return False
        self._empty.add(sites)
        return True

    async def check(self, key: str, found: Any) -> None:
        if self.is_blosc and found is not None:
            check_blosc(self.name, key, found.as_numpy_array())
        if self.guard.sparse or (found is not None and not self.array.shards):
            return
        file = tuple(map(int, re.findall(r"\d+", key[len(self.guard.variable) :])))
        held = np.zeros(self.each_file, bool) if found is None else await self._held(file)
        for chunk in np.argwhere(~held) + self.each_file * file:
            if (chunk < self.counts).all():
                if not await self._is_empty_throughout(tuple(chunk.tolist())):
                    raise StudyError(
                        f"{self.name} lacks {'a chunk in the shard' if found else 'the chunk'} {key}; restore it, or, "
                        "if chunks that hold only fill values were left out on purpose, set sparse: true"
                    )
                note("sites for which the store has no chunk at any time are read as missing")


def check_blosc(name: str, key: str, packed: Any) -> None:
    """Blosc trusts the length in its header, and would read on past the end of a file that was cut short."""
    if len(packed) < max(16, int.from_bytes(bytes(packed[12:16]), "little")):
        raise StudyError(f"{name} has a damaged chunk, {key}; restore it")


class StrictStore(WrapperStore):
    def __init__(self, store: Any, chunks: _Chunks | None = None) -> None:
        super().__init__(store)
        self.chunks = chunks

    @classmethod
    def at(cls, path: str, guard: Guard | None = None) -> StrictStore:
        store: Any
        if "://" in path:
            import aiohttp

            # By itself aiohttp ignores the proxy variables, and gives up on a large chunk after five minutes.
            client = {"trust_env": True, "timeout": aiohttp.ClientTimeout(None, sock_connect=30, sock_read=600)}
            store, name = FsspecStore.from_url(path, {"client_kwargs": client}, read_only=True), "the store"
        else:
            store, name = LocalStore(path, read_only=True), path
        return cls(store, _Chunks(store, name, guard) if guard else None)

    def _with_store(self, store: Any) -> StrictStore:
        return StrictStore(store, self.chunks)

    async def get(self, key: str, *arguments: Any, **options: Any) -> Any:
        found = await super().get(key, *arguments, **options)
        if self.chunks and key.startswith(f"{self.chunks.guard.variable}/") and not key.endswith(_METADATA):
            await self.chunks.check(key, found)
        return found


class Bands:
    """A local float32 array, read in its chunks along the first two dimensions."""

    def __init__(self, path: str, guard: Guard) -> None:
        self.path = os.path.abspath(path)
        self.array: Any = zarr.open_array(StrictStore.at(self.path, guard), path=guard.variable, mode="r")

    def announce(self, row: int, column: int) -> None:
        """Has the system fetch a chunk from disk while the one before it is decoded."""
        if self.array.shards or sys.platform != "linux":
            return
        key = self.array.metadata.encode_chunk_key((row, column, 0)[: self.array.ndim])
        with suppress(OSError), open(os.path.join(self.path, self.array.path, key), "rb") as file:
            for start in range(0, os.fstat(file.fileno()).st_size, _ADVISED_BYTES):
                os.posix_fadvise(file.fileno(), start, _ADVISED_BYTES, os.POSIX_FADV_WILLNEED)

    def read(self, row: int, column: int) -> np.ndarray:
        box = tuple(slice(i * size, (i + 1) * size) for i, size in zip((row, column), self.array.chunks, strict=False))
        try:
            return self.array[box]
        except StudyError, MemoryError:
            raise
        except Exception as error:  # each codec has its own
            raise StudyError(f"{self.path} has a damaged chunk ({error}); restore it") from None
