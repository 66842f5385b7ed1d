"""Large tables are scanned by a kernel, which must read what pandas reads or else decline."""

import io
from functools import partial

import numpy as np
import pytest

from etesian.sources.tables import sheet
from etesian.sources.tables.scanning import scanned
from support.helpers import flat, table

PLAIN = ["", "", " ", "1.5", " 1.5 ", "12", "21", "é", "e\u0301", "a;b", "\t", "#", "\\", '""', '"1.5"', '" x "']
ODD = ['"1,5"', '"a,"', '"', 'a"b', ' "a"', '"a" ', '"a""b"', '"a\nb"', "\r", "\0", "\ufeff", ",,,"]


def random_table(rng):
    cells = PLAIN * 6 + ODD
    lines = (",".join(cells[n] for n in rng.integers(len(cells), size=rng.integers(5))) for _ in range(rng.integers(8)))
    return "\n".join(lines) + "\n" * rng.integers(2)


def test_what_is_scanned_is_what_pandas_reads(count=400):
    rng, taken = np.random.default_rng(0), 0
    for _ in range(count):
        text, skipped = random_table(rng), int(rng.integers(3))
        if found := scanned(text.encode(), ",", skipped, 4):
            distinct, codes = sheet._cleaned(*found)
            theirs, their_codes = sheet._cleaned(*sheet._spelled_cells(partial(io.StringIO, text), ",", skipped, 4))
            assert distinct.equals(theirs) and np.array_equal(codes, their_codes), repr(text)
            taken += 1
    assert count / 4 < taken < count


@pytest.mark.parametrize("note", ['"calm, dry"', '"two\nlines"'])
def test_a_large_table_gives_its_values_whether_or_not_it_is_plain(monkeypatch, note):
    monkeypatch.setattr(sheet, "LARGE_TEXT", 0)
    text = f'Winds\r\n"time";gust;note\r\n2020-01-01;1,5;{note}\r\n\r\n2020-01-02; 2,5\r\n2020-01-03;"3,5";'
    assert flat(table(text, variable="gust"))[1] == pytest.approx([1.5, 2.5, 3.5])
