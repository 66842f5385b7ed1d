"""Large tables, cut into cells without making a string of each.

Only plain text is taken, which can be read in one way alone. All else is left to pandas, and so are all complaints.
"""

import numpy as np

from etesian.methods.numerics.compiling import compiled, inlined

_QUOTE, _NEWLINE = b'"\n'
_UNUSUAL = -1


@inlined
def _cell_at(text: np.ndarray, start: int, delimiter: int, is_skipped: bool) -> tuple[int, int, int]:
    """Where a cell's content starts and stops, and where the delimiter or newline after it is."""
    is_quoted = text[start] == _QUOTE
    # pandas follows quotes only loosely in the lines that it skips.
    ending = _QUOTE if is_quoted and not is_skipped else delimiter
    stop = first = start + is_quoted
    letter = text[first]
    while letter != ending and letter != _NEWLINE and letter != _QUOTE:
        stop += 1
        letter = text[np.uint64(stop)]
    if is_quoted != (letter == _QUOTE):
        return first, stop, _UNUSUAL
    end = stop + is_quoted
    return first, stop, end if text[end] == delimiter or text[end] == _NEWLINE else _UNUSUAL


@inlined
def _is_same(text: np.ndarray, first: int, stop: int, other_first: int, other_stop: int) -> bool:
    if stop - first != other_stop - other_first:
        return False
    difference = 0
    for place in range(stop - first):
        difference |= text[np.uint64(first + place)] ^ text[np.uint64(other_first + place)]
    return difference == 0


@compiled
def _scan(
    text: np.ndarray, delimiter: int, skipped: int, slots: np.ndarray, spans: np.ndarray, codes: np.ndarray
) -> int:
    """Fills `codes`, and the `spans` of the distinct cells from 1 on. Returns their count. `slots` is a hash table."""
    start, row, column, count, mask = 0, -skipped, 0, 1, np.uint64(len(slots) - 1)
    while start < len(text):
        first, stop, end = _cell_at(text, start, delimiter, row < 0)
        if end == _UNUSUAL or (row >= 0 and column == codes.shape[1]):
            return _UNUSUAL
        if row >= 0 and stop > first:
            digest = np.uint64(0)
            for place in range(np.uint64(first), np.uint64(stop)):
                digest = (digest ^ np.uint64(text[place])) * np.uint64(0x9E3779B97F4A7C15)
            slot = (digest >> np.uint64(32)) & mask
            while slots[slot] and not _is_same(text, first, stop, spans[slots[slot], 0], spans[slots[slot], 1]):
                slot = (slot + np.uint64(1)) & mask
            if not slots[slot]:
                slots[slot], spans[count, 0], spans[count, 1] = count, first, stop
                count += 1
            codes[row, column] = slots[slot]
        row, column = (row + 1, 0) if text[end] == _NEWLINE else (row, column + 1)
        start = end + 1
    return count


def scanned(text: bytes, delimiter: str, skipped: int, width: int) -> tuple[list[str], np.ndarray] | None:
    """The distinct cells, and rows × columns of places among them. None for text that is not plain."""
    if b"\r" in text or b"\0" in text or text.startswith("\ufeff".encode()):
        return None
    text = text if text.endswith(b"\n") or not text else text + b"\n"
    letters = np.frombuffer(text, np.uint8)
    if (rows := np.count_nonzero(letters == _NEWLINE) - skipped) < 1:
        return None
    codes = np.zeros((rows, width), np.int32)
    most = min(codes.size, len(text) // 2) + 1
    slots, spans = np.zeros(2 ** (most + most // 4).bit_length(), np.int32), np.zeros((most, 2), np.int64)
    if (count := _scan(letters, ord(delimiter), skipped, slots, spans, codes)) == _UNUSUAL:
        return None
    return [text[first:stop].decode() for first, stop in zip(*spans[:count].T.tolist(), strict=True)], codes
