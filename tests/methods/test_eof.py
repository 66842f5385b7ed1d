import numpy as np
import pytest
import xarray as xr
from eofs.standard import Eof

import etesian
from etesian.methods.reduction import eof
from support.helpers import threads


def red_field(steps, sites, slope=1.5, seed=0):
    rng = np.random.default_rng(seed)
    size = np.arange(1, 201) ** (-slope / 2)
    return (rng.normal(size=(steps, 200)) * size) @ rng.normal(size=(200, sites)) + 0.05 * rng.normal(
        size=(steps, sites)
    )


@pytest.fixture(params=["direct", "iterative"])
def solver(request, monkeypatch):
    if request.param == "iterative":
        monkeypatch.setattr(eof, "_DIRECT_WORK", 0)
        monkeypatch.setattr(eof, "_DIRECT_VALUES", 0)
        monkeypatch.setattr(eof, "_CACHED_VALUES", 1)


@pytest.mark.parametrize(
    ("shape", "slope", "mean"),
    [((300, 900), 1.5, 100), ((900, 300), 0.3, 0), ((250, 600), 4, 1e4), ((30, 600), 1, 0), ((600, 12), 1, 5)],
)
def test_agrees_with_eofs(solver, shape, slope, mean):
    field = (red_field(*shape, slope) + mean).astype(np.float32)
    reference, fitted = Eof(field.astype(float)), etesian.EOF(10)
    scores = fitted.fit_transform(field)
    np.testing.assert_allclose(fitted.explained_variance_, reference.eigenvalues(10), rtol=1e-4)
    np.testing.assert_allclose(fitted.explained_variance_ratio_, reference.varianceFraction(10), rtol=1e-4)
    np.testing.assert_allclose(np.abs(np.sum(fitted.components_ * reference.eofs(neofs=10), axis=1))[:3], 1, atol=1e-4)
    np.testing.assert_allclose(fitted.components_ @ fitted.components_.T, np.eye(10), atol=1e-5)
    np.testing.assert_allclose(fitted.transform(field), scores, atol=1e-3 * scores.std())


@pytest.mark.parametrize("fraction", [0.5, 0.9, 0.99])
def test_keeps_the_fewest_modes_that_reach_a_fraction(solver, fraction):
    field = red_field(400, 700, 1.2)
    cumulative = np.cumsum(Eof(field).varianceFraction())
    assert etesian.EOF(fraction).fit(field).n_components_ == np.searchsorted(cumulative, fraction) + 1


def test_signs_do_not_depend_on_the_order_of_days(solver):
    rng = np.random.default_rng(0)
    dipole = rng.normal(size=(200, 1)) * np.repeat([1.0, -1.0], 150)
    one, other = (etesian.EOF(1).fit(days).components_ for days in (dipole, -rng.permutation(dipole)))
    np.testing.assert_allclose(one, other, atol=1e-6)
    assert one[0, 0] > 0


def test_reads_dask_arrays_in_blocks_and_leaves_out_gaps(solver, monkeypatch):
    monkeypatch.setattr("etesian.api.estimators._LAZY_VALUES", 20_000)
    values = red_field(200, 600).reshape(200, 20, 30)
    values[:, 3, 4] = np.nan
    array = xr.DataArray(values, dims=("time", "lat", "lon"), coords={"time": np.arange(200), "lat": np.arange(20)})
    fitted = etesian.EOF(4).fit(array.chunk(time=50, lat=4))
    whole = np.delete(values.reshape(200, -1), 3 * 30 + 4, axis=1)
    np.testing.assert_allclose(fitted.explained_variance_, Eof(whole).eigenvalues(4), rtol=1e-4)
    assert np.isnan(fitted.maps()[:, 3, 4]).all() and np.isnan(fitted.maps()).sum() == 4
    turned = array.isel(lat=slice(None, None, -1)).transpose("lon", "time", "lat")
    xr.testing.assert_allclose(fitted.transform(turned), fitted.transform(array))


def test_is_the_same_bit_for_bit_on_any_core_count(solver):
    field = red_field(300, 2000).astype(np.float32)
    with threads(1):
        one = etesian.EOF(8).fit_transform(field)
    with threads(8):
        assert np.array_equal(one, etesian.EOF(8).fit_transform(field))


def test_says_why_there_are_no_modes(solver):
    with pytest.raises(ValueError, match="do not vary"):
        etesian.EOF(2).fit(np.ones((20, 5)))
    with pytest.raises(ValueError, match="feature 1 holds NaN"):
        etesian.EOF(1).fit([[1, 2], [3, np.nan], [0, 1]])
    with pytest.raises(ValueError, match="ask for fewer"):
        etesian.EOF(6).fit(red_field(20, 5))
