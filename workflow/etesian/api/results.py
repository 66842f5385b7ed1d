"""What the Python functions return: tables, maps, figures and a summary."""

import html
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd
import xarray as xr

from etesian.api.presenting import calendar_of, decoded, figures, with_dates
from etesian.config.figures import Figures
from etesian.errors import suggest
from etesian.storage.result_files import as_read, write_files
from etesian.support.lazy import LazyMapping

SHOWN_ROWS = 12


class Result:
    """One node's results. Each table and dataset is an attribute, named as its file is in the workflow.

    Attributes
    ----------
    name : str
    tables : mapping of DataFrames
    datasets : mapping of Datasets
        Where a table has the same name, the attribute for the dataset ends in ``_nc``.
    """

    kind: ClassVar[str]
    main_table: ClassVar[str]
    main_maps: ClassVar[str] = ""

    def __init__(self, name: str, content: Any, is_synthetic: bool) -> None:
        self.name, self.content, self.is_synthetic = name, content, is_synthetic

    def complete(self) -> Any:
        """The analysis' own result, with whatever is only computed on use."""
        return self.content

    @cached_property
    def _calendar(self) -> str:
        return calendar_of(self.content.datasets.values())

    def _table(self, name: str) -> pd.DataFrame:
        tables = self.content.tables if name in self.content.tables else self.complete().tables
        return with_dates(as_read(tables[name]), self._calendar)

    def _dataset(self, name: str) -> xr.Dataset:
        datasets = self.content.datasets if name in self.content.datasets else self.complete().datasets
        return decoded(datasets[name])

    @property
    def tables(self) -> Mapping[str, pd.DataFrame]:
        return LazyMapping({name: partial(self._table, name) for name in self.complete().tables})

    @property
    def datasets(self) -> Mapping[str, xr.Dataset]:
        return LazyMapping({name: partial(self._dataset, name) for name in self.complete().datasets})

    @property
    def table(self) -> pd.DataFrame:
        """The main table."""
        return self._table(self.main_table)

    @property
    def maps(self) -> xr.Dataset:
        """The main dataset."""
        if not self.main_maps:
            raise AttributeError("maps")
        return self._dataset(self.main_maps)

    @property
    def settings(self) -> dict[str, Any]:
        """With the defaults filled in, as a config would hold them."""
        return self.content.settings.model_dump(mode="json") if self.content.settings else {}

    def _entries(self) -> dict[str, Any]:
        tables = {name: partial(self._table, name) for name in self.content.tables}
        datasets = {name: partial(self._dataset, name) for name in self.content.datasets}
        return tables | {f"{name}_nc" if name in tables else name: read for name, read in datasets.items()}

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "content":
            raise AttributeError(name)
        if name not in (entries := self._entries()):
            raise AttributeError(f"'{self.name}' has no '{name}'; {suggest(name, entries)}")
        return entries[name]()

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *self._entries()})

    def plots(self, **settings: Any) -> dict[str, Any]:
        """The report's figures of this result.

        Parameters
        ----------
        **settings
            ``width``, ``font_size``, ``dpi``, ``projection`` and ``colours``, as under the config's ``figures``.

        Returns
        -------
        dict of matplotlib Figures, by name
        """
        with self._written() as folder:
            return figures(self.kind, folder, self.is_synthetic, settings)

    @contextmanager
    def _written(self) -> Iterator[Path]:
        content = self.complete()
        with tempfile.TemporaryDirectory() as folder:
            write_files(Path(folder), content.tables, content.datasets)
            yield Path(folder)

    def headline(self) -> str:
        """What it is, in a few words."""
        return f"{len(self.content.tables[self.main_table])} rows"

    def _shown(self) -> pd.DataFrame:
        return self.table

    def _lines(self) -> tuple[str, str]:
        label = " (synthetic data)" if self.is_synthetic else ""
        return f"{type(self).__name__} '{self.name}'{label}: {self.headline()}", f"Has {', '.join(self._entries())}."

    def __repr__(self) -> str:
        return "\n".join(self._lines())

    def _repr_html_(self) -> str:
        title, entries = map(html.escape, self._lines())
        table = self._shown().to_html(index=False, max_rows=SHOWN_ROWS, float_format="{:.3g}".format, na_rep="")
        return f"<div><p><strong>{title}</strong></p>{table}<p>{entries}</p></div>"


class Events(Result):
    """From `find_events`. ``table`` has the events by month, and ``maps`` each site's threshold, mean and rate.

    ``episodes`` is the catalogue, ``footprints`` maps its worst, and ``yearly`` has the rate in each year.
    """

    kind, main_table, main_maps = "events", "monthly", "threshold"

    @property
    def rate(self) -> float:
        """The share of the observed steps that are events, over all sites by area."""
        return float(self.content.datasets["threshold"].attrs["event_rate"])

    def headline(self) -> str:
        record = self.content.record
        where = f"{record.sites.describe()}; {record.times.span()}"
        return f"{self.content.settings.in_words()}, at {self.rate:.2%} of the observed steps; {where}"


class Regions(Result):
    """From `find_regions`. ``table`` has each site's region, and ``maps`` the same as a map."""

    kind, main_table, main_maps = "regions", "regions", "regions"

    def headline(self) -> str:
        return f"{len(self.content.names)} regions of {len(self.table)} sites"

    def _shown(self) -> pd.DataFrame:
        return self.table.groupby("region", sort=False).size().reset_index(name="sites")


class Levels(Result):
    """From `return_levels`. ``table`` and ``maps`` have each site's levels with their intervals."""

    kind, main_table, main_maps = "levels", "levels", "levels"

    def headline(self) -> str:
        periods = ", ".join(f"{years:g}" for years in self.content.settings.years)
        return f"of {self.content.settings.events}, for {periods} years"


class Comparison(Result):
    """From `compare`. ``table`` ranks the models; ``classes`` and ``bias`` have the detail.

    With ``runs``, ``scenarios`` has each one's change, and ``agreement`` that of all models.
    """

    kind, main_table = "comparisons", "ranking"

    def headline(self) -> str:
        settings = self.content.settings
        return f"{', '.join(self.content.tables['ranking'].model)} against {settings.patterns or settings.model}"

    def _shown(self) -> pd.DataFrame:
        return self._table("agreement") if "agreement" in self.content.tables else self.table


class Case(Result):
    """From `analogues`. ``case`` sums it up, ``table`` has its analogues, and ``change`` compares the periods.

    Without a date, ``analogues`` has those of every step, and ``table`` the trends and their parts.
    """

    kind, main_table, main_maps = "cases", "analogues", "maps"

    @property
    def table(self) -> pd.DataFrame:
        return self._table("analogues" if self.content.settings.date else "trends")

    def headline(self) -> str:
        settings = self.content.settings
        return f"{settings.analogues} analogues of {settings.date or 'every step'} in {settings.features}"


class Agreement(Result):
    """From `agreement`. ``table`` has a row for each two classifications, and ``overlaps`` for each two patterns."""

    kind, main_table = "agreement", "agreement"

    def plots(self, **settings: Any) -> dict[str, Any]:
        """It has none."""
        return {}


class Outlook(Result):
    """From `outlook`. ``patterns``, ``events`` and ``weeks`` have the chances, ``maps`` those at each site, and
    ``scores`` their verification."""

    kind, main_table, main_maps = "outlooks", "events", "sites"

    @property
    def table(self) -> pd.DataFrame:
        """The chances of events; without a link, those of the patterns."""
        return self._table("events" if "events" in self.content.tables else "patterns")

    def page(self, path: str | PathLike, title: str | None = None) -> None:
        """Write the latest start's outlook as one HTML page, which needs no other file.

        Parameters
        ----------
        path : str or Path
        title : str, optional
        """
        from etesian.report.bulletin import bulletin

        with self._written() as folder:
            text = bulletin(folder, title or self.name, self.is_synthetic, Figures())
        Path(path).expanduser().write_text(text, encoding="utf-8")

    def headline(self) -> str:
        starts = self.content.tables["starts"]
        return f"{len(starts):,} starts up to {starts.start.iloc[-1]}, with leads to {starts.last_lead.max():g} h"

    def _shown(self) -> pd.DataFrame:
        if "scores" in self.content.tables:
            return self._table("scores").query("region == 'all'").iloc[:, :7]
        return (table := self.table)[table.start == table.start.iloc[-1]]


class Leaderboard(Result):
    """From `leaderboard`. ``table`` ranks the links, and ``differences`` says which leads are significant."""

    kind, main_table = "leaderboard", "leaderboard"

    def headline(self) -> str:
        return f"{len(self.table)} links by their skill on held-out years"
