"""A TrueType font as PDFs embed it (ISO 32000-1, section 9.7)."""

import io
import struct
from functools import cache
from itertools import batched, pairwise

from fontTools import subset

from etesian.report.output.pdf_file import PdfFile, stream
from etesian.report.output.typeface import LETTERS, Typeface

_CODES = {letter: code for code, letter in enumerate(LETTERS, 1)}
_TO_UNICODE = """/CIDInit/ProcSet findresource begin 12 dict begin begincmap
/CIDSystemInfo<</Registry(Adobe)/Ordering(UCS)/Supplement 0>>def/CMapName/Adobe-Identity-UCS def/CMapType 2 def
1 begincodespacerange<0000><ffff>endcodespacerange
{}endcmap CMapName currentdict/CMap defineresource pop end end"""


def _cut_down(path: str) -> tuple[bytes, list[int]]:
    """The font with `LETTERS` alone, and their glyphs' numbers in it."""
    options = subset.Options(notdef_outline=True)
    # The page places each glyph itself.
    options.drop_tables = [*options.drop_tables, "FFTM", "GDEF", "GPOS", "GSUB", "MATH", "kern"]
    with subset.load_font(path, options, dontLoadGlyphNames=True) as font:
        subsetter = subset.Subsetter(options)
        subsetter.populate(text=LETTERS)
        subsetter.subset(font)
        font.save(buffer := io.BytesIO())
        names = font.getBestCmap()
        return buffer.getvalue(), [font.getGlyphID(names[ord(letter)]) for letter in LETTERS]


def _to_unicode() -> bytes:
    """Lets readers search and copy the text."""
    pairs = (f"<{code:04x}><{ord(letter):04x}>\n" for letter, code in _CODES.items())
    blocks = (f"{len(block)} beginbfchar\n{''.join(block)}endbfchar\n" for block in batched(pairs, 100, strict=False))
    return _TO_UNICODE.format("".join(blocks)).encode()


class PdfFont:
    """Every PDF gets the same letters, since cutting a font down takes longer than drawing a figure."""

    def __init__(self, typeface: Typeface) -> None:
        self._typeface = typeface
        self._widths = " ".join(f"{1000 * typeface.advances[letter]:.0f}" for letter in LETTERS)
        program, numbers = _cut_down(typeface.file)
        self._program = stream(program, f"/Length1 {len(program)}")
        self._numbers = stream(struct.pack(f">{len(numbers) + 1}H", 0, *numbers))
        self._to_unicode = stream(_to_unicode())

    def spelled(self, text: str) -> str:
        """As the operand of TJ, with kerning."""
        parts = [f"{_CODES[text[0]]:04x}"]
        for before, letter in pairwise(text):
            if kerning := self._typeface.kerning(before, letter):
                parts.append(f">{-1000 * kerning:.0f}<")
            parts.append(f"{_CODES[letter]:04x}")
        return f"[<{''.join(parts)}>]"

    def embed(self, file: PdfFile) -> str:
        """Returns the font's dictionary."""
        face = self._typeface.face
        name = f"/ETESIA+{face.postscript_name}"  # six capitals mark a subset
        sizes = (*face.bbox, face.ascender, face.descender)
        *box, ascent, descent = (f"{1000 * size / face.units_per_EM:.0f}" for size in sizes)
        descriptor = file.add(
            f"<</Type/FontDescriptor/FontName{name}/Flags 32/FontBBox[{' '.join(box)}]/Ascent {ascent}"
            f"/Descent {descent}/CapHeight {ascent}/ItalicAngle 0/StemV 0/FontFile2 {file.add(self._program)}>>"
        )
        glyphs = file.add(
            f"<</Type/Font/Subtype/CIDFontType2/BaseFont{name}/FontDescriptor {descriptor}/W[1[{self._widths}]]"
            "/CIDSystemInfo<</Registry(Adobe)/Ordering(Identity)/Supplement 0>>"
            f"/CIDToGIDMap {file.add(self._numbers)}>>"
        )
        return (
            f"<</Type/Font/Subtype/Type0/BaseFont{name}/Encoding/Identity-H/DescendantFonts[{glyphs}]"
            f"/ToUnicode {file.add(self._to_unicode)}>>"
        )


@cache
def pdf_font(typeface: Typeface) -> PdfFont:
    return PdfFont(typeface)
