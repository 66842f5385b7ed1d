"""The page's figures, which get the room that all else leaves."""

import base64
import io
import re

from PIL import Image

from etesian.report.outline import Picture

_PLACEHOLDER = re.compile(r'(?<=src=")figure:(\d+)(?=")')
"""Quotes in users' text are escaped, so it cannot match there."""


def _shrunk(content: bytes, pixels: int) -> bytes:
    with Image.open(io.BytesIO(content)) as image:
        if image.width <= pixels:
            return content
        image.thumbnail((pixels, image.height))
        image.save(buffer := io.BytesIO(), "webp", quality=70, method=1)
    return buffer.getvalue()


def _address(content: bytes) -> str:
    return f"data:image/webp;base64,{base64.b64encode(content).decode()}"


class Gallery:
    """No figure is wider than `pixels`. Folded ones shrink to `aside_pixels`, the largest first, until all fits."""

    def __init__(self, pixels: int, aside_pixels: int) -> None:
        self._pixels, self._aside_pixels = pixels, aside_pixels
        self._contents: list[bytes] = []
        self._asides: list[int] = []

    def placeholder(self, picture: Picture, is_aside: bool) -> str:
        number = len(self._contents)
        self._contents.append(picture.path.with_name(f"{picture.path.name}.webp").read_bytes())
        if is_aside:
            self._asides.append(number)
        return f"figure:{number}"

    def filled(self, page: str, most_bytes: int) -> str:
        contents = self._contents
        addresses = [
            _address(content if number in self._asides else _shrunk(content, self._pixels))
            for number, content in enumerate(contents)
        ]
        room = most_bytes - len(page.encode())
        for number in sorted(self._asides, key=lambda number: -len(contents[number])):
            if sum(map(len, addresses)) > room:
                addresses[number] = _address(_shrunk(contents[number], self._aside_pixels))
        return _PLACEHOLDER.sub(lambda match: addresses[int(match[1])], page)
