"""Tables of 5,000 stations, mixtures of a long record, and links of up to 1,000 years. All data are synthetic."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy.stats import multivariate_normal
from sklearn.mixture import GaussianMixture

import etesian
from etesian.methods.classify.mixture import fit_mixture
from harness import Row, best_time
from inputs import scores
from support.samples import red_series

STATIONS = pd.Index([f"S{number:04}" for number in range(5000)], name="station")


def table(folder, days, is_wide):
    rng, path, sites = np.random.default_rng(0), folder / "table.csv", folder / "sites.csv"
    values = rng.gamma(4, 2, (days, len(STATIONS))).round(1)
    frame = pd.DataFrame(values, pd.date_range("2001", periods=days, name="time"), STATIONS)
    (frame if is_wide else frame.stack().rename("gust")).to_csv(path)
    pd.DataFrame(rng.uniform(0, 50, (len(STATIONS), 2)), STATIONS, ["lat", "lon"]).to_csv(sites)

    def plain():
        rows = pd.read_csv(path, index_col="time", parse_dates=True)
        return (rows if is_wide else rows.pivot(columns="station", values="gust")).to_numpy()

    settings = {"wide": True} if is_wide else {"variable": "gust"}
    ours, field = best_time(lambda: etesian.field(source="table", path=path, sites=sites, units="m/s", **settings))
    theirs, expected = best_time(plain)
    is_equal = np.array_equal(field.data.sortby("site").values, expected.astype(np.float32))
    job = f"a {'wide' if is_wide else 'long'} table of 5,000 stations, {path.stat().st_size / 1e6:.0f} MB"
    return Row(job, "read_csv" + " and pivot" * (not is_wide), ours, theirs, "equal" if is_equal else "different")


def mixture():
    samples = scores(43_824, 15).astype(np.float32)
    ours, model = best_time(lambda: fit_mixture(samples, 9, "full", 3, 0), 2)
    peer = GaussianMixture(9, n_init=3, init_params="k-means++", max_iter=300, random_state=0)
    theirs, _ = best_time(lambda: peer.fit(samples), 1)
    parts = zip(model.weights, model.centres, np.linalg.inv(model.whitening @ model.whitening.mT), strict=True)
    likelihood = np.log(sum(weight * multivariate_normal(*shape).pdf(samples) for weight, *shape in parts)).mean()
    quality = f"log-likelihood {likelihood:.4f} against {peer.score(samples):.4f}"
    return Row("a mixture of 9, 43,824 × 15, 3 starts", "scikit-learn", ours, theirs, quality)


def links(years):
    rng, time = np.random.default_rng(0), xr.date_range("1001", periods=365 * years, calendar="noleap")
    modes = red_series(len(time), 2, 0.7, rng)
    places = {"time": time, "lat": np.linspace(40, 50, 4), "lon": np.linspace(0, 10, 5)}
    wind = xr.DataArray(20 + 0.3 * modes[:, :1, None] + rng.normal(size=(len(time), 4, 5)), places, name="wind")
    flow = xr.DataArray((modes @ rng.normal(size=(2, 20))).reshape(-1, 4, 5), places)
    features, events = etesian.extract_features({"flow": flow}, modes=2), etesian.find_events(wind, above="p98")
    patterns = etesian.classify(features, method="equal-area", shape=(3, 3), stability=0)
    sizes = etesian.classify(features, method="kmeans", k=[4, 6, 9], k_max=3, starts=1, stability=0)

    def targeted():
        return etesian.link(etesian.classify(features, method="targeted", events=events, k=9, stability=0), events)

    jobs = {
        "a link": lambda: etesian.link(patterns, events),
        "a sweep of three sizes": lambda: etesian.link(sizes, events),
        "`targeted` and its link": targeted,
    }
    for job, function in jobs.items():
        seconds, _ = best_time(function, 2 if years < 1000 else 1)
        yield Row(f"{job}, {years:,} years, 20 sites", "none", seconds, None, f"{1000 * seconds / years:.1f} ms a year")


def run(folder):
    yield table(folder, 230, is_wide=False)
    yield table(folder, 1200, is_wide=True)
    yield mixture()
    for years in (30, 300, 1000):
        yield from links(years)
