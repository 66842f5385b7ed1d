"""Work on a few sites at all steps, from a field whose chunks hold many sites at a few steps."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from tempfile import TemporaryFile

import numpy as np

from etesian.data.blocks import map_blocks, shares_memory
from etesian.data.field import Field, MemoryField
from etesian.methods.events.tails import Rows
from etesian.methods.numerics.parallel import ordered_map, slices

MOST_DECODINGS = 2
PIECE_VALUES = 2**20


class _Copy:
    """One column of chunks in a temporary file, in which each block of sites lies whole."""

    def __init__(self, file: int, field: Field, steps: np.ndarray, blocks: list[slice]) -> None:
        self.file, self.length, self.first = file, len(steps), blocks[0].start
        edges = np.unique(np.searchsorted(steps, field.row_edges)).tolist()

        def write(rows: tuple[int, int]) -> None:
            ((_, values),) = field.stream(steps[slice(*rows)], slice(self.first, blocks[-1].stop))
            for block in blocks:
                part = values[:, block.start - self.first : block.stop - self.first].tobytes()
                if os.pwrite(file, part, self._place(block, rows[0])) < len(part):
                    raise OSError("the temporary folder is full; point TMPDIR to one with a few GB of room")

        list(ordered_map(write, pairwise(edges)))

    def _place(self, block: slice, row: int) -> int:
        return 4 * ((block.start - self.first) * self.length + row * (block.stop - block.start))

    def stream(self, block: slice) -> Rows:
        width = block.stop - block.start
        for rows in slices(self.length, PIECE_VALUES // width):
            content = os.pread(self.file, 4 * width * (rows.stop - rows.start), self._place(block, rows.start))
            yield rows, np.frombuffer(bytearray(content), np.float32).reshape(-1, width)


def _from[T](stream: Callable[[slice], Rows], function: Callable[[slice, Rows], T], block: slice) -> T:
    return function(block, stream(block))


def map_columns[T](function: Callable[[slice, Rows], T], field: Field, steps: np.ndarray, width: int) -> Iterator[T]:
    """Applies it to each block of at most `width` sites and its rows, without decoding a chunk again for each."""
    blocks, wide = field.column_blocks(width), field.column_blocks()
    if len(blocks) <= MOST_DECODINGS * len(wide) or isinstance(field, MemoryField) or not shares_memory():
        yield from map_blocks(partial(_from, partial(field.stream, steps), function), blocks, each_thread=2)
        return
    for column in wide:
        inside = [block for block in blocks if column.start <= block.start < column.stop]
        with TemporaryFile() as file:
            copy = _Copy(file.fileno(), field, steps, inside)
            yield from map_blocks(partial(_from, copy.stream, function), inside, each_thread=2)
