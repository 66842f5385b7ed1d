"""A drawn figure's pixels as PNG and WebP."""

import io
import math
import struct

import numpy as np
from isal import isal_zlib
from PIL import Image

PIXELS_PER_INCH = 150
"""Of the report's copy."""
MOST_PIXELS = 16_000
"""Along a side of a WebP image."""
_BAND = 64
"""So many rows stay in the processor's cache."""
_MINUS_ROW_ABOVE = 2


def _chunk(kind: bytes, content: bytes) -> bytes:
    checksum = isal_zlib.crc32(content, isal_zlib.crc32(kind))
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", checksum)


def png(image: Image.Image, dpi: float) -> bytes:
    """In RGB. Pillow tries five filters on each row and deflates with zlib, which takes several times as long."""
    deflater, parts = isal_zlib.compressobj(2), []
    above = np.zeros(3 * image.width, np.uint8)
    for top in range(0, image.height, _BAND):
        band = image.crop((0, top, image.width, min(top + _BAND, image.height)))
        rows = np.frombuffer(band.tobytes("raw", "RGB"), np.uint8).reshape(band.height, -1)
        filtered = np.empty((band.height, 1 + len(above)), np.uint8)
        filtered[:, 0], filtered[0, 1:] = _MINUS_ROW_ABOVE, rows[0] - above
        np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
        parts.append(deflater.compress(filtered.data))
        above = rows[-1]
    per_metre = round(dpi / 0.0254)
    chunks = {
        b"IHDR": struct.pack(">IIBBBBB", *image.size, 8, 2, 0, 0, 0),
        b"pHYs": struct.pack(">IIB", per_metre, per_metre, 1),
        b"IDAT": b"".join([*parts, deflater.flush()]),
        b"IEND": b"",
    }
    return b"\x89PNG\r\n\x1a\n" + b"".join(_chunk(kind, content) for kind, content in chunks.items())


def small_webp(image: Image.Image, dpi: int) -> bytes:
    # Averaging whole blocks of pixels is far quicker than resampling, and leaves none to do at the usual dpi.
    small = image.reduce(max(1, dpi // PIXELS_PER_INCH))
    small.thumbnail((math.ceil(image.width * PIXELS_PER_INCH / dpi), MOST_PIXELS))
    small.save(buffer := io.BytesIO(), "webp", quality=80, method=0)
    return buffer.getvalue()
