import numpy as np
import pytest
import xarray as xr

import etesian
from etesian.methods.events import tails

pytestmark = pytest.mark.filterwarnings("ignore:All-NaN")


@pytest.mark.parametrize("seed", range(24))
def test_equals_numpy_with_gaps_ties_and_trends(seed):
    rng = np.random.default_rng(seed)
    steps, sites = rng.choice([1, 2, 7, 300, 5000, 40_000]), rng.integers(1, 20)
    values = rng.normal(size=(steps, sites)) + rng.choice([-9, 0, 9]) * np.linspace(0, 1, steps)[:, None]
    values = values.round(rng.choice([0, 1, 9])).astype(rng.choice(["float32", "float64"]))
    values[rng.random(values.shape) < rng.random(sites) ** 3] = np.nan
    for q in (0, 5, 33.3, 50, 98, 100):
        expected = np.nanpercentile(values.astype(float), q, axis=0)
        np.testing.assert_allclose(etesian.percentile(values, q), expected, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize("chunks", [None, {"time": 70}, {"time": 333, "lat": 2, "lon": 3}, {"lon": 1}])
def test_any_chunking_and_order_of_dimensions(chunks, monkeypatch):
    monkeypatch.setattr(tails, "BUFFER_BYTES", 4000)
    values = np.random.default_rng(1).gamma(2, size=(5, 1000, 7))
    values[0, :, 0], values[1, :, 1] = np.nan, 3
    array = xr.DataArray(values, dims=("lat", "time", "lon"), coords={"lat": np.arange(5)}, attrs={"units": "m/s"})
    found = etesian.percentile(array.chunk(chunks) if chunks else array, 98)
    np.testing.assert_allclose(found, np.nanpercentile(values, 98, axis=1), rtol=1e-12)
    assert (found.dims, found.units, list(found.lat)) == (("lat", "lon"), "m/s", list(array.lat))


def test_refuses_what_is_no_percentile():
    with pytest.raises(ValueError, match="between 0 and 100"):
        etesian.percentile(np.zeros(3), 101)
    with pytest.raises(ValueError, match="set dim"):
        etesian.percentile(xr.DataArray(np.zeros(3), dims="day"), 50)
