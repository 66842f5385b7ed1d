"""Forecast fields from others through a joint map, and test that on held-out steps."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from etesian.config.base import seconds
from etesian.config.forecasts import AppliedForecast, SomForecast
from etesian.data.field import Source
from etesian.data.meeting import common_steps_of
from etesian.data.sites import Sites
from etesian.data.times import Times
from etesian.data.units import conversion
from etesian.errors import StudyError
from etesian.methods.classify import forecasting
from etesian.methods.classify.forecasting import JointMap, complex_correlation, rms
from etesian.methods.numerics.filters import lowpass
from etesian.methods.numerics.parallel import ordered_map
from etesian.methods.statistics.contingency import ratio
from etesian.planning.jobs import Job
from etesian.sources.derived.mapped import regridded
from etesian.storage.field_store import open_field
from etesian.storage.result_files import grid_suffixes, off_sites, on_sites, read_netcdf, write_csv, write_netcdf

MAX_VALUES = 2**27


def _filtered(values: np.ndarray, times: Times, cutoff: str | None, sets: np.ndarray) -> np.ndarray:
    """Each unbroken stretch of one set is filtered on its own, so that nothing leaks between them."""
    if not cutoff:
        return values
    stretches = np.split(np.arange(len(times)), np.flatnonzero(np.diff(sets)) + 1)
    return np.vstack(
        [lowpass(values[own], times.seconds[own] // times.step, seconds(cutoff) / times.step) for own in stretches]
    )


@dataclass(frozen=True)
class Side:
    """The predictors or the targets: fields side by side, and how their usable columns are scaled."""

    sites: dict[str, Sites]
    mean: np.ndarray
    scale: np.ndarray
    """NaN for a column that is left out."""

    @classmethod
    def fit(cls, sites: dict[str, Sites], train: np.ndarray, node: SomForecast) -> Side:
        count = np.isfinite(train).sum(axis=0)
        mean = ratio(np.nansum(train, axis=0, dtype=float), count)
        spread = rms(train - mean, 0)
        usable = (count >= node.coverage * len(train)) & (spread > 0)
        if not usable.any():
            raise StudyError(
                f"no site of {list(sites)} varies at {node.coverage:.0%} of the training steps; lower coverage"
            )
        return cls(sites, mean, np.where(usable, spread * (np.sqrt(usable.sum()) if node.balance else 1), np.nan))

    def scaled(self, values: np.ndarray) -> np.ndarray:
        return ((values - self.mean) / self.scale)[:, np.isfinite(self.scale)]

    def physical(self, scaled: np.ndarray, centred: bool = False) -> np.ndarray:
        full = np.full((len(scaled), len(self.scale)), np.nan)
        full[:, np.isfinite(self.scale)] = scaled
        return full * self.scale + (0 if centred else self.mean)

    def split(self, values: np.ndarray) -> dict[str, np.ndarray]:
        edges = np.cumsum([len(own) for own in self.sites.values()])[:-1]
        return dict(zip(self.sites, np.split(values, edges, axis=-1), strict=True))

    def vectors(self, values: np.ndarray) -> np.ndarray | None:
        if len(self.sites) != 2 or len({own.digest for own in self.sites.values()}) > 1:
            return None
        u, v = self.split(values).values()
        return u + 1j * v


def _area_mean(vectors: Any, steps: np.ndarray) -> np.ndarray:
    vectors = vectors[steps]
    return ratio(np.nansum(vectors, axis=1), np.isfinite(vectors).sum(axis=1))


def _write_pairs(joint: np.ndarray, targets: Side, y: np.ndarray, shape: tuple[int, int], out: Path) -> None:
    """The joint map's targets against a map of the targets alone."""
    from sklearn.manifold import Isomap

    alone = forecasting.masked_map(y, shape)[0]
    partner = forecasting.greedy_pairs(-((joint[:, None] - alone) ** 2).sum(axis=-1))
    one, other = (targets.physical(nodes) for nodes in (alone[partner], joint))
    one, other = (own if (vectors := targets.vectors(own)) is None else vectors for own in (one, other))
    size, angle = np.array([complex_correlation(*pair) for pair in zip(one, other, strict=True)]).T
    table = {"pattern": np.arange(len(joint)) + 1, "partner": partner + 1, "correlation": size, "angle": angle}
    if len(joint) > 2:
        nodes = np.vstack([joint, alone[partner]])
        plane = Isomap(n_neighbors=min(8, len(nodes) - 1), eigen_solver="dense").fit_transform(nodes)
        table |= dict(zip(("x", "y", "partner_x", "partner_y"), np.hstack(np.split(plane, 2)).T, strict=True))
    write_csv(table, out / "pairs.csv")


def _read(job: Job, node: SomForecast) -> tuple[Times, dict[str, Source], list[np.ndarray]]:
    fields: dict[str, Source] = {
        name: open_field(job.input("fields", name)) for name in (*node.predictors, *node.targets)
    }
    first = fields[node.targets[0]]
    for name, field in fields.items():
        if field.meta.circular:
            raise StudyError(f"'{name}' holds directions; use source eastward and northward for its components")
        if name in node.targets and (
            field.sites.digest != first.sites.digest or conversion(field.meta.units, first.meta.units) != (1, 0)
        ):
            raise StudyError(f"the targets {node.targets} differ in sites or units; make them separate forecasts")
    times, index = common_steps_of(fields)
    steps = times.steps_within(node)
    if len(steps) * sum(field.width for field in fields.values()) > MAX_VALUES:
        raise StudyError(f"the fields hold more than {MAX_VALUES:,} values; set a stride, or a shorter period")
    sides = [
        np.hstack([fields[name].read(index[name][steps]) for name in names])
        for names in (node.predictors, node.targets)
    ]
    return times[steps], fields, sides


def _fit(job: Job, node: SomForecast, out: Path) -> None:
    times, fields, raw = _read(job, node)
    test = times.within(node.test)
    values = [_filtered(own, times, node.lowpass, test) for own in raw]
    known = np.all([np.isfinite(own).any(axis=1) for own in values], axis=0)
    periods = {"training": known & ~test, "test": known & test}
    if min(own.sum() for own in periods.values()) < 10:
        counts = ", ".join(f"{own.sum()} {name}" for name, own in periods.items())
        raise StudyError(f"test leaves {counts} steps with values in {times.span()}, and each set needs ten; move it")
    train = periods["training"]
    predictors, targets = (
        Side.fit({name: fields[name].sites for name in names}, own[train], node)
        for names, own in zip((node.predictors, node.targets), values, strict=True)
    )
    x, y = predictors.scaled(values[0]), targets.scaled(values[1])
    observed, shapes = targets.physical(y), sorted({node.shape, *node.sizes}, key=lambda shape: (np.prod(shape), shape))
    maps = dict(zip(shapes, ordered_map(lambda shape: JointMap.fit(x[train], y[train], shape), shapes), strict=True))

    def by_map(own: JointMap) -> dict[str, np.ndarray]:
        return {"best unit": own.targets[own.units(x)], "soft": own.soft(x)[0], "quantization": own.quantized(y)}

    def scores(forecasts: dict[str, np.ndarray], **more: Any) -> list[dict]:
        errors = {method: targets.physical(own) - observed for method, own in forecasts.items()}
        return [
            {**more, "method": method} | {name: float(rms(own[use])) for name, use in periods.items()}
            for method, own in errors.items()
        ]

    rows = [
        row
        for shape, own in maps.items()
        for row in scores(by_map(own), shape="{}x{}".format(*shape), nodes=np.prod(shape))
    ]
    write_csv(pd.DataFrame(rows), out / "sizes.csv")
    model = maps[node.shape]
    recent = forecasting.persistence(
        raw[1], times.seconds, seconds(node.lead), max(seconds(node.lowpass or "0s"), times.step)
    )
    rivals = {"ridge": forecasting.ridge(x[train], y[train], x), "persistence": np.nan_to_num(targets.scaled(recent))}
    forecasts = by_map(model) | rivals | {"climatology": np.zeros(y.shape)}
    write_csv(pd.DataFrame(scores(forecasts)).assign(units=fields[node.targets[0]].meta.units), out / "errors.csv")
    each_step = {method: rms(targets.physical(own) - observed, 1) for method, own in forecasts.items()}
    steps = {"time": times.text(), "set": np.where(test, "test", "training"), "pattern": model.units(x) + 1}
    write_csv(pd.DataFrame(steps | each_step)[known], out / "steps.csv")
    _write_pairs(model.targets, targets, y[train], node.shape, out)

    soft = targets.physical(forecasts["soft"])
    if (wind := predictors.vectors(values[0])) is not None and targets.vectors(observed) is not None:
        flows = {"observed": observed, "forecast": soft}
        found = {
            name: complex_correlation(*(_area_mean(v, periods["test"]) for v in (wind, targets.vectors(own))))
            for name, own in flows.items()
        }
        write_csv(
            pd.DataFrame(found, ["correlation", "angle"]).T.rename_axis("targets").reset_index(), out / "veering.csv"
        )

    # A step with few observations would win or lose by chance.
    seen = np.isfinite(observed).sum(axis=1)
    fair = np.flatnonzero(periods["test"] & (seen >= np.median(seen[periods["test"]]) / 2))
    cases = fair[np.argsort(each_step["soft"][fair], kind="stable")[[0, -1]]]
    layers = [
        (side, "nodes", side.physical(own), ["pattern"])
        for side, own in ((predictors, model.predictors), (targets, model.targets))
    ]
    layers += [(side, key, getattr(side, key), []) for side in (predictors, targets) for key in ("mean", "scale")]
    layers += [
        (targets, "spread", targets.physical(np.sqrt(model.variance), centred=True), ["pattern"]),
        (targets, "error", rms((soft - observed)[periods["test"]], 0), []),
        (targets, "observed", observed[cases], ["case"]),
        (targets, "forecast", soft[cases], ["case"]),
    ]
    suffixes = grid_suffixes(targets.sites | predictors.sites)
    variables = {
        f"{key}_{name}": on_sites(own, fields[name].sites, dims, suffixes[name], units=fields[name].meta.units)
        for side, key, array, dims in layers
        for name, own in side.split(array).items()
    }
    attrs = {"settings": node.model_dump_json(), "temperature": model.temperature, "step": times.step}
    coords = {"pattern": np.arange(len(model.targets)) + 1, "case": np.array(times.text())[cases]}
    write_netcdf(xr.Dataset(variables, coords, attrs), out / "forecast.nc")


def _apply(job: Job, node: AppliedForecast, out: Path) -> None:
    saved = read_netcdf(job.input("forecasts", node.forecast) / "forecast.nc")
    fitted = SomForecast.model_validate_json(saved.attrs["settings"])

    def joined(key: str, names: list[str]) -> np.ndarray:
        return np.concatenate([off_sites(saved[f"{key}_{name}"])[0] for name in names], axis=-1)

    predictors, targets = (
        Side(
            {name: off_sites(saved[f"mean_{name}"])[1] for name in names}, joined("mean", names), joined("scale", names)
        )
        for names in (fitted.predictors, fitted.targets)
    )
    variance = targets.scaled(joined("spread", fitted.targets) + targets.mean) ** 2
    nodes = predictors.scaled(joined("nodes", fitted.predictors)), targets.scaled(joined("nodes", fitted.targets))
    model = JointMap(*nodes, variance, saved.attrs["temperature"])
    fields = {
        name: regridded(open_field(job.input("fields", node.predictors[name])), own)
        for name, own in predictors.sites.items()
    }
    times, index = common_steps_of(fields)
    steps, parts = times.steps_within(node), []
    for name, field in fields.items():
        factor, offset = conversion(field.meta.units, saved[f"mean_{name}"].attrs["units"])
        parts.append(field.read(index[name][steps]) * factor + offset)
    x = predictors.scaled(_filtered(np.hstack(parts), times[steps], fitted.lowpass, np.zeros(len(steps))))
    if not (known := np.isfinite(x).any(axis=1)).any():
        raise StudyError(f"the new predictors have no values, or no stretch as long as the lowpass of {fitted.lowpass}")
    times, (mean, spread) = times[steps][known], model.soft(x[known])
    variables = {
        key.format(name): on_sites(
            own.astype(np.float32), targets.sites[name], ["time"], units=saved[f"mean_{name}"].attrs["units"]
        )
        for key, array in (("{}", targets.physical(mean)), ("{}_spread", targets.physical(spread, centred=True)))
        for name, own in targets.split(array).items()
    }
    write_netcdf(xr.Dataset(variables, {"time": times.coordinate()}), out / "forecast.nc")
    write_csv({"time": times.text(), "pattern": model.units(x[known]) + 1}, out / "steps.csv")


def run(job: Job, out: Path) -> None:
    node = job.node()
    _fit(job, node, out) if isinstance(node, SomForecast) else _apply(job, node, out)
