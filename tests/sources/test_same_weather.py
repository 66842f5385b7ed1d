"""One record of rain, written in many ways, gives the same days and the same events."""

import random
import zipfile

import numpy as np
import pandas as pd
import pytest

from support.helpers import grib, point, result, run, stored

THRESHOLD = 20.03
MM_IN = {"mm": 1, "m": 1000, "kg m-2": 1, "inch": 25.4}
MM_AN_HOUR_IN = {"mm/h": 1, "mm/day": 1 / 24, "kg m-2 s-1": 3600}


class Writing:
    """A random choice of step, kind, units, stamps, fill convention, container and split into files."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.hours = rng.choice([1, 3, 6, 24])
        self.container = rng.choice(["netcdf", "zarr", "zip", "grib", "csv", "xlsx"])
        self.is_table = self.container in ("csv", "xlsx")
        self.form = rng.choice(["total", "total", "rate", "since-start", "since-midnight"])
        self.units = rng.choice(list(MM_AN_HOUR_IN if self.form == "rate" else MM_IN))
        self.stamp = "end" if "since" in self.form else rng.choice(["start", "middle", "end"])
        self.is_stated = rng.random() < 0.5
        """Whether the file gives the spans, or else the settings."""
        self.fill = rng.choice([np.nan, -999, -9999, 9999, -5])
        if self.container == "grib":
            self.form, self.units = rng.choice(["total", "since-start"]), "kg m-2"
            self.is_stated, self.fill = True, -999
        if self.is_table and "since" in self.form:
            self.is_stated = False

    def record(self):
        """Its hours, across a new year. Short where steps are many and each is a GRIB message, which takes 10 ms."""
        days = min(70, 6 * self.hours + 4) if self.container == "grib" else 70
        return pd.date_range(pd.Timestamp("2001") - pd.Timedelta(days=days // 2), periods=24 * days, freq="h")

    def steps(self, hourly):
        """Each step's `start`, `end`, `stamp` and `value` as written."""
        totals = hourly.resample(f"{self.hours}h").sum(min_count=self.hours)
        steps = pd.DataFrame({"start": totals.index, "end": totals.index + pd.Timedelta(hours=self.hours)})
        steps["stamp"] = steps.start + (steps.end - steps.start) * {"start": 0, "middle": 0.5, "end": 1}[self.stamp]
        if self.form == "rate":
            return steps.assign(value=totals.values / self.hours / MM_AN_HOUR_IN[self.units])
        steps["value"] = totals.values / MM_IN[self.units]
        if "since" in self.form:
            steps["start"] = steps.start.dt.floor("D") if self.form == "since-midnight" else steps.start[0]
            steps["value"] = steps.groupby("start").value.cumsum()
        return steps

    def settings(self):
        settings = {"daily": "sum", "units": "mm"} | ({"missing": [self.fill]} if self.fill in (-5, 9999) else {})
        if self.is_stated:
            return settings
        if "since" in self.form:
            return settings | {"accumulated": self.form}
        return settings | {"stamp": self.stamp, "kind": "mean" if self.form == "rate" else "total"}

    def _table(self, steps, path):
        zone = self.rng.choice(["UTC", "+02:00"])
        start, end, stamp = (
            steps[key].dt.tz_localize("UTC").dt.tz_convert(zone).map(pd.Timestamp.isoformat)
            for key in ("start", "end", "stamp")
        )
        rows = pd.DataFrame(
            {"time": start + "/" + end if self.is_stated else stamp, f"rain ({self.units})": steps.value}
        )
        rows = rows.sample(frac=1, random_state=0)
        rows.to_csv(path, index=False) if self.container == "csv" else rows.to_excel(path, index=False)

    def _gridded(self, steps, path):
        method = {"cell_methods": "time: mean" if self.form == "rate" else "time: sum"} if self.is_stated else {}
        dataset = point(
            steps.value, steps.stamp, self.units, "tp", (steps.start, steps.end) if self.is_stated else None, **method
        )
        if self.container == "zarr":
            dataset.to_zarr(path, zarr_format=2, consolidated=False)
        elif self.container == "zip":
            dataset.to_netcdf("member.nc")
            with zipfile.ZipFile(path, "w") as archive:
                archive.write("member.nc")
        else:
            dataset.to_netcdf(path)

    def _grib(self, steps, path):
        total = {"productDefinitionTemplateNumber": 8, "paramId": 228228, "stepType": "accum"}
        first, hour = self.record()[0], pd.Timedelta("1h")
        ranges = [f"{(step.start - first) // hour}-{(step.end - first) // hour}" for step in steps.itertuples()]
        grib(
            path,
            [
                total | {"dataDate": int(f"{first:%Y%m%d}"), "stepRange": own, "value": value}
                for own, value in zip(ranges, steps.value, strict=True)
            ],
        )

    def field(self, hourly):
        steps = self.steps(hourly).fillna({"value": self.fill})
        edges = [0, *sorted(self.rng.sample(range(10, len(steps) - 10, 5), self.rng.randrange(3))), len(steps)]
        write = self._table if self.is_table else self._grib if self.container == "grib" else self._gridded
        for name, first, last in zip("bca", edges, edges[1:], strict=False):
            write(steps[first:last], f"rain_{name}.{self.container}")
        source = {"source": "table"} if self.is_table else {"source": "files", "variable": "tp"}
        return source | {"path": f"rain_*.{self.container}"} | self.settings()


@pytest.mark.parametrize("seed", range(40))
def test_one_record_written_in_many_ways_gives_the_same_events(seed):
    writing = Writing(seed)
    rng, hours = np.random.default_rng(0), writing.record()
    hourly = pd.Series((rng.exponential(4, len(hours)) * (rng.random(len(hours)) < 0.15)).round(1), hours)
    if "since" not in writing.form:
        hourly.iloc[len(hours) * 3 // 5] = np.nan
    # A running total without bounds cannot tell what its first value covers.
    expected = hourly.resample("D").sum(min_count=24)[1:]
    field = writing.field(hourly) | {"start": f"{expected.index[0]:%Y-%m-%d}"}
    events = {"e": {"field": "rain", "above": THRESHOLD, "area_mean": True}}
    found = stored(run({"fields": {"rain": field}, "events": events}), "rain")
    assert found.times.text() == list(expected.index.strftime("%Y-%m-%d")), vars(writing)
    np.testing.assert_allclose(
        found.read(np.arange(len(expected)))[:, 0], expected, atol=2e-3, err_msg=str(vars(writing))
    )
    is_event = expected > THRESHOLD
    assert is_event.any()
    assert result("events/e/spells.csv").start.tolist() == list(
        expected.index[is_event & ~is_event.shift(fill_value=False)].strftime("%Y-%m-%d")
    )
