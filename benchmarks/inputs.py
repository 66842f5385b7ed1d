"""Synthetic inputs with the spectra of weather. None is an observation."""

import numpy as np
import xarray as xr

from support.samples import red_series


def pressure(steps, sites, seed=0, modes=600, slope=1.5, noise=0.1):
    """Pa. Variance falls with the mode's number to the power `slope`, over a floor of white noise."""
    rng = np.random.default_rng(seed)
    size = np.arange(1, modes + 1, dtype=np.float32) ** (-slope / 2)
    field = (red_series(steps, modes, 0.8, rng) * size) @ rng.standard_normal((modes, sites), np.float32)
    field += noise * rng.standard_normal((steps, sites), np.float32)
    return 101300 + 500 * field


def scores(steps, features, seed=0):
    """Skewed, persistent principal components with falling variance."""
    series = red_series(steps, features, 0.7, np.random.default_rng(seed))
    return ((series + 0.15 * series**2) * np.arange(1, features + 1) ** -0.6).astype(np.float64)


def tails(sites, length, seed=0):
    """Each site's sorted top 2% of Weibull winds, min-max scaled at each level."""
    rng = np.random.default_rng(seed)
    scale, shape = rng.gamma(12, 0.6, (sites, 1)), rng.uniform(1.5, 2.6, (sites, 1))
    excess = np.sort(rng.standard_exponential((sites, length), np.float32), axis=1)
    values = (scale * (excess - np.log(0.02)) ** (1 / shape)).astype(np.float32)
    return (values - values.min(axis=0)) / np.ptp(values, axis=0)


def wind_store(path, steps, sites, chunks, zarr_format=3):
    """Half-hourly, persistent, seasonal wind speeds in Zarr, written in blocks of sites."""
    import dask.array

    season = 1 + 0.2 * np.cos(2 * np.pi * np.arange(steps, dtype=np.float32) / 17532)[:, None]

    def block(block_id):
        rng, width = np.random.default_rng(block_id), 125
        return np.hypot(red_series(steps, width, 0.98, rng), red_series(steps, width, 0.98, rng)) * season * 5

    values = dask.array.map_blocks(block, chunks=((steps,), (125,) * (sites // 125)), dtype=np.float32)
    coords = {
        "time": np.datetime64("1989-01-01") + np.arange(steps) * np.timedelta64(30, "m"),
        "lat": ("site", np.linspace(35, 43, sites)),
        "lon": ("site", np.linspace(25, 45, sites)),
    }
    dataset = xr.Dataset({"wind": (("time", "site"), values.rechunk(chunks), {"units": "m/s"})}, coords)
    dataset.to_zarr(path, mode="w", zarr_format=zarr_format, consolidated=False)


def weather_store(path, chunks, **settings):
    """Etesian's generated weather as a plain Zarr store with the default codec, written chunk row by chunk row."""
    import dask.array

    from etesian.config.fields import SyntheticField
    from etesian.sources.synthetic import SyntheticSource

    field = SyntheticField(source="synthetic", **settings)
    source = SyntheticSource(field)
    steps = dask.array.from_array(np.flatnonzero(source.times.within(field)), chunks[0])
    values = steps[:, None, None].map_blocks(
        lambda own: source.sites.on_grid(source.read(own.ravel())),
        chunks=(steps.chunks[0], *field.shape),
        meta=np.empty((0, 0, 0), np.float32),
    )
    coords = {"time": source.times.seconds[steps].astype("datetime64[s]")}
    coords |= dict(zip(("lat", "lon"), source.sites.axes, strict=True))
    variable = (list(coords), values.rechunk(chunks), {"units": source.meta.units})
    xr.Dataset({path.stem: variable}, coords).to_zarr(path, mode="w", consolidated=False)
