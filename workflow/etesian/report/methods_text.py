"""A methods paragraph, written from the settings that the jobs really used."""

import json
from pathlib import Path
from typing import Any

from etesian.report.style import MONTHS
from etesian.storage.result_files import read_csv, read_netcdf

SOM = "Kohonen, Self-Organizing Maps"
SAMMON = "Sammon, A nonlinear mapping for data structure analysis"
COLD = (
    "Stryhal and Plavcová, On using self-organizing maps and discretized Sammon maps to study links between "
    "atmospheric circulation and weather extremes"
)
STATIONS = "Palomares Salas et al., Identification of areas with similar wind patterns using SOFM"
FDR = "Benjamini and Hochberg, Controlling the false discovery rate"

# For each kind and method: a sentence to fill in with the settings, and its references.
_SENTENCES: dict[str, tuple[str, ...]] = {
    "features.eof": ("{name} are the scores of the leading EOFs of {fields}{prepared}.",),
    "features.raw": ("{name} are the values of {fields} at each site{prepared}.",),
    "features.blocks": ("{name} are means of {fields} over blocks of {size} × {size} points{prepared}.",),
    "features.sammon": ("{name} is a Sammon map of {fields}{prepared}.", SAMMON),
    "features.autoencoder": ("{name} are the codes of a convolutional autoencoder for each of {fields}{prepared}.",),
    "features.focus": ("{name} weighs {features} by a Gaussian of {width:g} km around {lat:g}°N, {lon:g}°E.",),
    "patterns.kmeans": ("{name} groups {features} by k-means (k = {k}, best of {starts} starts).",),
    "patterns.sandra": ("{name} groups {features} into {k} classes by simulated annealing.",),
    "patterns.gmm": ("{name} is a mixture of {k} Gaussians with {covariance} covariance, fitted to {features}.",),
    "patterns.ward": ("{name} cuts Ward's tree of {features} into {k} classes.",),
    "patterns.regimes": ("{name} has {k} regimes of {features}, which need an index of {index:g} for {lasting}.",),
    "patterns.som": ("{name} is a {shape} self-organising map of {features}, with {training} training.", SOM),
    "patterns.equal-area": ("{name} cuts {features} into {shape} squares.", COLD),
    "patterns.equal-frequency": ("{name} cuts {features} into sectors and rings of equal count.", COLD),
    "patterns.jenkinson-collison": ("{name} has {types} Jenkinson–Collison types of {field}.",),
    "patterns.targeted": (
        "{name} has {k} classes of the probabilities of {events}, which kernel ridge regression predicts from "
        "{features}; it is tested on years left out of its fit.",
    ),
    "patterns.table": ("{name} is a given catalogue.",),
    "patterns.assign": ("{name} applies {patterns} to other data, with the training run's scaling.",),
    "events": ("The events {name} are {definition}.",),
    "regions.kmeans": ("The regions {name} are k-means clusters (k = {k}) of each site's sorted {events}.",),
    "regions.shapes": ("The regions {name} are given polygons.",),
    "regions.consensus": ("The regions {name} come from {shape} SOMs of {field} on {repeats} pairs of days.", STATIONS),
    "links": (
        "Lifts are observed events over those expected from each site's monthly climatology. Their intervals come "
        "from a jackknife over years, and p-values from {resamples} shuffles of whole years, adjusted for the false "
        "discovery rate. Brier skill is against climatology, leaving out one year at a time.",
        FDR,
    ),
    "levels": ("{name} fits generalised Pareto distributions to peaks of {events} over {separation} apart.",),
    "comparisons": ("{name} assigns each model's steps to {patterns}, and splits its bias by pattern.",),
    "forecasts.som": ("{name} forecasts {targets} from {predictors} through a joint {shape} SOM.", SOM),
    "forecasts.apply": ("{name} applies {forecast} to new predictors.",),
}


def _prepared(settings: dict[str, Any]) -> str:
    steps = {
        f"in {', '.join(MONTHS[month - 1] for month in settings.get('months') or [])}": settings.get("months"),
        "without the seasonal cycle": settings.get("anomaly"),
        f"detrended ({settings.get('detrend')})": settings.get("detrend", "none") != "none",
        f"scaled at each site ({settings.get('scale')})": settings.get("scale", "none") != "none",
        "weighted by area": settings.get("weights") == "coslat",
        "weighted around a focus": settings.get("focus"),
    }
    return "".join(f"; {text}" for text, applies in steps.items() if applies)


def methods(root: Path, nodes: dict[str, list[str]]) -> tuple[str, list[str]]:
    """The paragraph, and the references that it cites by number."""
    sentences, references = [], []
    for kind in dict.fromkeys(key.split(".")[0] for key in _SENTENCES):
        for name in nodes.get(kind, []):
            settings = json.loads((root / kind / name / "provenance.json").read_text())["settings"]
            template, *cited = _SENTENCES[f"{kind}.{settings['method']}" if "method" in settings else kind]
            words = {
                key: (" × " if key == "shape" else ", ").join(map(str, value)) if isinstance(value, list) else value
                for key, value in settings.items()
            }
            if kind == "events":
                words["definition"] = read_netcdf(root / kind / name / "threshold.nc").attrs["definition"]
            if settings.get("k") == "auto" and settings["method"] == "kmeans":
                chosen = read_csv(root / kind / name / "elbow.csv").query("chosen").k.item()
                words["k"] = f"{chosen}, at the elbow's knee"
            references += [own for own in cited if own not in references]
            marks = "".join(f" [{references.index(own) + 1}]" for own in cited)
            sentences.append(template.format(**words, name=f"‘{name}’", prepared=_prepared(settings)) + marks)
    return " ".join(dict.fromkeys(sentences)), references
