"""A CSV file as cells of text, below whatever stands above its header."""

import csv
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from unicodedata import normalize

import fsspec
import numpy as np
import pandas as pd

from etesian.errors import StudyError, suggest
from etesian.sources.tables.cells import BadCell

MAX_TITLE_LINES = 200
_DELIMITERS = ",;\t| "


def _key(name: str) -> str:
    return " ".join(normalize("NFC", name).replace("_", " ").casefold().split())


class Sheet:
    """`anchors` are names of which the header holds at least one. Rows are indexed by line number."""

    def __init__(self, path: str, anchors: Sequence[str], encoding: str = "utf-8-sig") -> None:
        self.path = path
        try:
            with fsspec.filesystem("file").open(path, "rt", compression="infer", encoding=encoding) as file:
                line = self._find_header(list(islice(file, MAX_TITLE_LINES)), anchors)
            # One spare column shows rows that are longer than the header.
            cells = pd.read_csv(
                path, sep=r"\s+" if self.delimiter == " " else self.delimiter, encoding=encoding, skiprows=line,
                header=None, names=range(len(self.header) + 1), index_col=False, dtype="category",
                na_filter=False, skip_blank_lines=False, skipinitialspace=True, low_memory=False,
            )  # fmt: skip
        except (UnicodeError, LookupError) as error:
            raise StudyError(
                f"{path} is not {encoding} text ({error}); save it as UTF-8 CSV, or set encoding, such as latin-1"
            ) from None
        except (pd.errors.ParserError, csv.Error, OSError, EOFError) as error:
            raise StudyError(f"{path} cannot be read as a table ({error}); mend that line or save it again") from None
        self.cells = cells.set_axis(cells.index + line + 1)
        for line in self.cells.index[self.text(len(self.header)) != ""][:1]:
            raise StudyError(f"{path}, line {line}: more cells than the header has; quote any that hold a separator")

    def _find_header(self, lines: list[str], anchors: Sequence[str]) -> int:
        wanted = {_key(anchor) for anchor in anchors}
        # A title may mention an anchor between spaces, or as a label: true headers have the most cells.
        for delimiters in (_DELIMITERS[:-1], " "):
            found = []
            for number, line in enumerate(lines, 1):
                for delimiter in delimiters:
                    names = next(
                        csv.reader(
                            [line.strip("\r\n").lstrip("#\ufeff ")],
                            delimiter=delimiter,
                            skipinitialspace=True,
                        ),
                        [],
                    )
                    if len(names) > 1 and wanted & set(map(_key, names)):
                        found.append(
                            (
                                sum(map(bool, names)),
                                -number,
                                delimiter,
                                [normalize("NFC", name.strip()) for name in names],
                            )
                        )
            if found:
                _, number, self.delimiter, self.header = max(found)
                return -number
        first = next((line.strip() for line in lines if line.strip()), "")
        raise StudyError(
            f"{self.path} has no header with a column '{anchors[0]}'; name the column in the settings. "
            f"The file starts with: {first[:200] or 'nothing'}"
        )

    def find(self, *names: str) -> int | None:
        """The column with the first of these names; exact spelling wins over letter case and spacing."""
        for name in names:
            for spell in (str, _key):
                matches = [i for i, own in enumerate(self.header) if spell(own) == spell(name)]
                if len(matches) > 1:
                    raise StudyError(f"{self.path} has {len(matches)} columns named '{name}'; rename all but one")
                if matches:
                    return matches[0]
        return None

    def column(self, *names: str) -> int:
        if (column := self.find(*names)) is None:
            raise StudyError(f"{self.path} has no column '{names[0]}'; {suggest(names[0], filter(None, self.header))}")
        return column

    def text(self, column: int) -> pd.Series:
        cells = self.cells[column].cat
        distinct, codes = np.unique(
            cells.categories.astype(str).str.strip().str.normalize("NFC").to_numpy(str), return_inverse=True
        )
        stripped = pd.Categorical.from_codes(np.append(codes, -1)[cells.codes], pd.Index(distinct, dtype=str))
        return pd.Series(stripped.set_categories(stripped.categories.union([""])), self.cells.index).fillna("")

    def keep(self, rows: pd.Series | np.ndarray) -> None:
        self.cells = self.cells[rows]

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
        texts = [self.text(column).cat.remove_unused_categories() for column in columns]
        distinct = pd.Index(np.unique(np.concatenate([text.cat.categories.to_numpy(str) for text in texts])), dtype=str)
        try:
            numbers = parser(pd.Series(distinct))
        except BadCell as error:
            place = next(i for i, text in enumerate(texts) if error.cell in text.cat.categories)
            with self.blaming(texts[place], self.header[columns[place]]):
                raise
        return np.stack([numbers[distinct.get_indexer(t.cat.categories)][t.cat.codes] for t in texts], axis=1)
