"""Which GRIB2 messages differ in nothing but their member.

ecCodes takes longer to say what a message is than to decode it. So it is asked about one member, and not fifty.
"""

import os
from typing import BinaryIO, NamedTuple

_PRODUCT, _DATA = 4, 7
"""Sections. Those up to the first describe the message."""
_ENSEMBLE_TEMPLATES = (1, 11)
_TEMPLATE, _MEMBER = slice(7, 9), 35
"""Within the product's section."""


class Header(NamedTuple):
    offset: int
    description: bytes
    """Without the member."""
    member: int | None
    """None where the description has it, if anything does."""


def _header(file: BinaryIO, offset: int) -> tuple[Header, int] | None:
    """And where the message ends. None unless it is a whole one of edition 2, with a single map."""
    file.seek(offset)
    indicator, position, number, member = file.read(16), offset + 16, 0, None
    if indicator[:4] != b"GRIB" or indicator[7:8] != b"\x02":
        return None
    description = indicator[:8]
    while number != _DATA:
        file.seek(position)
        if len(head := file.read(5)) < 5 or (size := int.from_bytes(head[:4])) < 5 or head[4] <= number:
            return None
        number, position = head[4], position + size
        if number <= _PRODUCT:
            section = bytearray(head + file.read(min(size, 2**24) - 5))
            if (
                number == _PRODUCT
                and int.from_bytes(section[_TEMPLATE]) in _ENSEMBLE_TEMPLATES
                and len(section) > _MEMBER
            ):
                member, section[_MEMBER] = section[_MEMBER], 0
            description += section
    file.seek(position)
    is_whole = file.read(4) == b"7777" and position + 4 == offset + int.from_bytes(indicator[8:])
    return (Header(offset, description, member), position + 4) if is_whole else None


def plain_headers(path: str) -> list[Header] | None:
    """None for a file that holds anything else, which is then left to ecCodes."""
    headers, offset, size = [], 0, os.path.getsize(path)
    with open(path, "rb", buffering=1024) as file:
        while offset < size:
            if (found := _header(file, offset)) is None:
                return None
            header, offset = found
            headers.append(header)
    return headers
