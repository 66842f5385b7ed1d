"""The objects of a PDF of one page, and its table of them (ISO 32000-1, section 7)."""

from collections import defaultdict
from collections.abc import Callable, Hashable

from isal import isal_zlib


def stream(content: bytes, entries: str = "") -> bytes:
    packed = isal_zlib.compress(content, 2)
    return f"<<{entries}/Filter/FlateDecode/Length {len(packed)}>>\nstream\n".encode() + packed + b"\nendstream"


class PdfFile:
    def __init__(self) -> None:
        self._objects: list[bytes] = []
        self._resources: dict[str, dict[Hashable, tuple[str, str]]] = defaultdict(dict)

    def add(self, body: bytes | str) -> str:
        """Returns the reference to the new object."""
        self._objects.append(body.encode() if isinstance(body, str) else body)
        return f"{len(self._objects)} 0 R"

    def resource(self, kind: str, key: Hashable, body: Callable[[], bytes | str]) -> str:
        """The name by which the page calls a font, a shape or the like. Each is stored once."""
        known = self._resources[kind]
        if key not in known:
            known[key] = f"/{kind[0]}{len(known)}", self.add(body())
        return known[key][0]

    def finished(self, content: str, width: float, height: float) -> bytes:
        """The page's size is in points."""
        resources = "".join(
            f"/{kind}<<{''.join(f'{name} {reference}' for name, reference in known.values())}>>"
            for kind, known in self._resources.items()
        )
        contents = self.add(stream(content.encode()))
        page = self.add(
            f"<</Type/Page/Parent {len(self._objects) + 2} 0 R/MediaBox[0 0 {width:.3f} {height:.3f}]"
            f"/Resources<<{resources}>>/Contents {contents}>>"
        )
        pages = self.add(f"<</Type/Pages/Kids[{page}]/Count 1>>")
        root = self.add(f"<</Type/Catalog/Pages {pages}>>")
        file, table = bytearray(b"%PDF-1.4\n%\xac\xdc\xab\xba\n"), ["0000000000 65535 f \n"]
        for number, body in enumerate(self._objects, 1):
            table.append(f"{len(file):010} 00000 n \n")
            file += b"%d 0 obj\n%b\nendobj\n" % (number, body)
        trailer = f"trailer\n<</Size {len(table)}/Root {root}>>\nstartxref\n{len(file)}\n%%EOF\n"
        return bytes(file) + f"xref\n0 {len(table)}\n{''.join(table)}{trailer}".encode()
