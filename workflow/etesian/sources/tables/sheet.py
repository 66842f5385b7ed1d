"""A table as cells of text, below whatever stands above its header."""

import csv
import io
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from itertools import islice
from typing import IO, Any
from unicodedata import normalize

import fsspec
import numpy as np
import pandas as pd

from etesian.errors import StudyError, suggest
from etesian.planning.places import UNPACKED
from etesian.sources.archives import is_zip, members_of
from etesian.sources.tables.cells import BadCell

MAX_TITLE_LINES = 200
LARGE_TEXT = 2**23
"""From so many characters on, scanning a table repays loading numba."""
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_DELIMITERS = ",;\t| "


class NoRows(StudyError):
    """What is asked for is not in this table, though it may be in another."""


def _key(name: str) -> str:
    return " ".join(normalize("NFC", name).replace("_", " ").casefold().split())


def bare_name(name: str) -> str:
    """Without what follows in brackets."""
    return re.sub(r"\s*[(\[].*", "", name) or name


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line.strip("\r\n").lstrip("#\ufeff ")], delimiter=delimiter, skipinitialspace=True), [])


def _spelled_cells(opened: Callable[[], IO[str]], delimiter: str, skipped: int, width: int) -> tuple[Any, np.ndarray]:
    """The distinct cells as they are spelled, and rows × columns of places among them."""
    with suppress(UnicodeError), opened() as file:
        if delimiter != " " and len(text := file.read()) >= LARGE_TEXT:
            from etesian.sources.tables.scanning import scanned

            if found := scanned(text.encode(), delimiter, skipped, width):
                return found
    with opened() as file:
        cells = pd.read_csv(
            file, sep=r"\s+" if delimiter == " " else delimiter, skiprows=skipped,
            header=None, names=range(width), index_col=False, dtype=object,
            na_filter=False, skip_blank_lines=False, skipinitialspace=True, low_memory=False,
        )  # fmt: skip
    codes, spellings = pd.factorize(cells.to_numpy().T.ravel())
    return spellings, codes.reshape(cells.shape[::-1]).T


def _cleaned(spellings: Iterable[str], codes: np.ndarray) -> tuple[pd.Index, np.ndarray]:
    """The distinct cells in order, from the empty one on; and rows × columns of places among them.

    A table of thousands of stations has few distinct cells, so text is looked at once and not in each column.
    """
    cleaned = np.array([normalize("NFC", spelling.strip()) for spelling in spellings] + [""], object)
    places, distinct = pd.factorize(cleaned, sort=True)
    return pd.Index(distinct, dtype=str), places.astype(np.int32)[codes]


class Sheet:
    """Rows are indexed by line number.

    Args:
        path: Names it in messages.
        opened: Opens its text.
        anchors: Names of which the header holds at least one.
        columns: In place of a header.
    """

    def __init__(
        self, path: str, opened: Callable[[], IO[str]], anchors: Sequence[str], columns: Sequence[str] | None = None
    ) -> None:
        self.path, self.is_workbook = path, False
        try:
            with opened() as file:
                lines = list(islice(file, MAX_TITLE_LINES))
            line = self._take_columns(lines, columns) if columns else self._find_header(lines, anchors)
            self.titles = lines[: max(line - 1, 0)]
            # One spare column shows rows that are longer than the header.
            self.distinct, self._codes = _cleaned(*_spelled_cells(opened, self.delimiter, line, len(self.header) + 1))
        except (UnicodeError, LookupError) as error:
            raise StudyError(
                f"{path} cannot be decoded ({error}); save it as UTF-8 CSV, or set encoding, such as latin-1"
            ) from None
        except (pd.errors.ParserError, csv.Error, OSError, EOFError) as error:
            raise StudyError(f"{path} cannot be read as a table ({error}); mend that line or save it again") from None
        self._kept = np.arange(len(self._codes))
        self.lines: pd.Index = pd.RangeIndex(len(self._codes)) + line + 1
        first_rows = (self.distinct[codes].tolist() for codes in self._codes[:2])
        self.unit_rows = [row for row in first_rows if not re.search(r"\d\d", "".join(row))]
        """Those right below the header that could hold units."""
        if (is_long := self.text(len(self.header)) != "").any():
            raise StudyError(
                f"{path}, line {is_long.idxmax()}: more cells than the header has; quote any that hold a separator"
            )

    def _take_columns(self, lines: list[str], columns: Sequence[str]) -> int:
        """The number of lines above the first that has a cell for each column."""
        for number, line in enumerate(lines):
            for delimiter in _DELIMITERS:
                if len(cells := _cells(line, delimiter)) == len(columns) and re.search(r"\d", "".join(cells)):
                    self.delimiter, self.header = delimiter, list(columns)
                    return number
        raise NoRows(f"{self.path} has no row of {len(columns)} cells; give columns a name for each of its cells")

    def _find_header(self, lines: list[str], anchors: Sequence[str]) -> int:
        """The header's line number."""
        wanted = {_key(anchor) for anchor in anchors}
        mentioning = [
            (number, line) for number, line in enumerate(lines, 1) if any(map(_key(line).__contains__, wanted))
        ]
        # A title may mention an anchor between spaces, or as a label: true headers have the most cells.
        for delimiters in (_DELIMITERS[:-1], " "):
            found = [
                (number, delimiter, names)
                for number, line in mentioning
                for delimiter in delimiters
                if len(names := _cells(line, delimiter)) > 1 and wanted & {*map(_key, [*names, *map(bare_name, names)])}
            ]
            if found:
                number, self.delimiter, names = max(found, key=lambda candidate: sum(map(bool, candidate[2])))
                self.header = [normalize("NFC", name.strip()) for name in names]
                return number
        first = next((line.strip() for line in lines if line.strip()), "")
        raise NoRows(
            f"{self.path} has no header with a column '{anchors[0]}'; name the column in the settings, or, if there is "
            f"no header, set columns. The file starts with: {first[:200] or 'nothing'}"
        )

    @cached_property
    def _spellings(self) -> list[dict[str, list[int]]]:
        """The columns under their exact names, under these in any letter case, and without their brackets."""
        found: list[dict[str, list[int]]] = [{}, {}, {}]
        for column, name in enumerate(self.header):
            for columns, spelling in zip(found, (name, _key(name), _key(bare_name(name))), strict=True):
                columns.setdefault(spelling, []).append(column)
        return found

    def find(self, *names: str) -> int | None:
        """The column with the first of these names. The most exact spelling wins."""
        for name in names:
            for columns, spelling in zip(self._spellings, (name, _key(name), _key(name)), strict=True):
                matches = columns.get(spelling, [])
                if len(matches) > 1:
                    raise StudyError(f"{self.path} has {len(matches)} columns named '{name}'; rename all but one")
                if matches:
                    return matches[0]
        return None

    def column(self, *names: str) -> int:
        if (column := self.find(*names)) is None:
            raise NoRows(f"{self.path} has no column '{names[0]}'; {suggest(names[0], filter(None, self.header))}")
        return column

    def text(self, column: int) -> pd.Series:
        """Its categories are the column's cells in all rows, kept or not, and the empty one."""
        codes, used = pd.factorize(np.append(self._codes[:, column], np.int32(0)), sort=True)
        return pd.Series(pd.Categorical.from_codes(codes[self._kept], self.distinct[used], validate=False), self.lines)

    def codes(self, columns: Sequence[int], lines: pd.Index) -> np.ndarray:
        """Lines × columns of places in `distinct`."""
        return self._codes.take(np.array(columns, int), axis=1).take(self._kept[self.lines.get_indexer(lines)], axis=0)

    def columns_with(self, is_wanted: np.ndarray) -> np.ndarray:
        """For each column, whether it holds any of the `distinct` cells that are marked."""
        # The first rows settle most columns, or no cell is wanted at all.
        is_wanted = np.asarray(is_wanted)
        found = is_wanted[self._codes[:10]].any(axis=0)
        if is_wanted.any():
            found[~found] = is_wanted[self._codes.compress(~found, axis=1)].any(axis=0)
        return found

    def replace(self, column: int, text: pd.Series) -> None:
        """In the kept rows. Copies of the sheet share its cells, and must not be read after this."""
        self.distinct = self.distinct.append(pd.Index(text.unique(), dtype=str).difference(self.distinct))
        self._codes[self._kept, column] = self.distinct.get_indexer(text)

    def keep(self, rows: pd.Series | np.ndarray) -> None:
        self.lines, self._kept = self.lines[np.asarray(rows)], self._kept[np.asarray(rows)]

    @contextmanager
    def blaming(self, text: pd.Series, column: str) -> Iterator[None]:
        """Add the file, line and column to a complaint about a cell."""
        try:
            yield
        except BadCell as error:
            line = text.index[text == error.cell][0]
            raise StudyError(f"{self.path}, line {line}, column '{column}': {error}") from None

    def parse(self, columns: Sequence[int], parser: Callable[[pd.Series], np.ndarray]) -> np.ndarray:
        """Rows × columns of numbers. The parser sees the distinct cells of all columns at once."""
        codes, is_used = self.codes(columns, self.lines), np.zeros(len(self.distinct), bool)
        is_used[codes], numbers = True, np.empty(len(self.distinct))
        try:
            numbers[is_used] = parser(pd.Series(self.distinct[is_used]))
        except BadCell as error:
            column = columns[(codes == self.distinct.get_loc(error.cell)).any(axis=0).argmax()]
            with self.blaming(self.text(column), self.header[column]):
                raise
        return numbers[codes]


def _text(path: str, encoding: str, errors: str = "strict") -> IO[str]:
    return fsspec.filesystem("file").open(path, "rt", compression="infer", encoding=encoding, errors=errors)


def _workbook(path: str, name: str, sheet: str | None) -> dict[str, Callable[[], IO[str]]]:
    try:
        tables = pd.read_excel(path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="calamine")
    except Exception as error:  # calamine has a kind for each fault
        raise StudyError(f"{name} cannot be read as a workbook ({error}); save it again, or as CSV") from None
    if sheet is not None and sheet not in tables:
        raise StudyError(f"{name} has no sheet '{sheet}'; {suggest(sheet, tables)}")
    return {
        f"{name}, sheet {title}": partial(io.StringIO, table.to_csv(header=False, index=False, lineterminator="\n"))
        for title, table in tables.items()
        if sheet in (None, title)
    }


def sheets_in(
    path: str,
    anchors: Sequence[str],
    encoding: str = "utf-8-sig",
    columns: Sequence[str] | None = None,
    sheet: str | None = None,
) -> list[Sheet]:
    """A text file's table, a workbook's, or those in a zip archive that have such a header."""
    is_archive = is_zip(path) and not path.lower().endswith(WORKBOOKS)
    found: list[Sheet] = []
    lacking = NoRows(f"{path} holds no table")
    for file in members_of(path, UNPACKED) if is_archive else [path]:
        name = f"{path}/{os.path.basename(file)}" if is_archive else path
        is_workbook = file.lower().endswith(WORKBOOKS)
        texts = _workbook(file, name, sheet) if is_workbook else {name: partial(_text, file, encoding)}
        before = len(found)
        for title, opened in texts.items():
            try:
                if is_archive and not is_workbook:
                    # The notes beside the data are often in another encoding, or no text at all.
                    with _text(file, encoding, "replace") as text:
                        head = "".join(islice(text, MAX_TITLE_LINES)).replace("\0", "")
                    Sheet(title, partial(io.StringIO, head), anchors, columns)
                found.append(Sheet(title, opened, anchors, columns))
                found[-1].is_workbook = is_workbook
            except NoRows as error:
                lacking = error
        if len(found) - before > 1:
            titles = [table.path.rpartition(", sheet ")[2] for table in found[before:]]
            raise StudyError(f"{name} has several sheets with such a table; set sheet to one of {titles}")
    if not found:
        raise lacking
    return found
