"""A methods paragraph, written from the settings that the jobs really used."""

import json
from pathlib import Path
from typing import Any

import xarray as xr

from etesian.config.kinds import KINDS
from etesian.config.loading import load_node
from etesian.data.labelled import times_of
from etesian.storage.result_files import read_csv, read_netcdf


def _prepared(settings: dict[str, Any]) -> str:
    steps = {
        settings.get("period"): settings.get("period"),
        "without the seasonal cycle": settings.get("anomaly"),
        f"detrended ({settings.get('detrend')})": settings.get("detrend", "none") != "none",
        f"scaled at each site ({settings.get('scale')})": settings.get("scale", "none") != "none",
        "weighted by area": settings.get("weights") == "coslat",
        "weighted around a focus": settings.get("focus"),
    }
    return "".join(f"; {text}" for text, applies in steps.items() if applies)


def _period(path: Path) -> str:
    with xr.open_dataset(path, decode_times=False) as features:
        return f"from {times_of(features).in_words()}"


def _warming(folder: Path, settings: dict[str, Any]) -> list[str]:
    """What was taken out of other data before they were classified."""
    path = next((folder / file for file in ("ranking.csv", "quality.csv") if (folder / file).exists()), None)
    shifted = [key.removeprefix("shift_") for key in read_csv(path).filter(regex="^shift_")] if path else []
    done = {
        f"the shift over years in the domain's mean of {', '.join(shifted)}": shifted,
        "the mean bias": settings.get("remove_bias")
        or any(model["historical"] for model in settings.get("models", {}).values()),
    }
    removed = [text for text, applies in done.items() if applies]
    return [f"‘{folder.name}’ first removes {' and '.join(removed)}."] if removed else []


def methods(root: Path, nodes: dict[str, list[str]]) -> tuple[str, list[str]]:
    """The paragraph, and the references that it cites by number."""
    sentences, references = [], []
    for kind in KINDS:
        for name in nodes.get(kind, []):
            settings = json.loads((root / kind / name / "provenance.json").read_text())["settings"]
            method = load_node(kind, name, settings).definition
            words = {
                key: (" × " if key == "shape" else ", ").join(map(str, value)) if isinstance(value, list) else value
                for key, value in settings.items()
            }
            if kind == "events":
                words["definition"] = read_netcdf(root / kind / name / "threshold.nc").attrs["definition"]
            if kind == "links":
                words = read_netcdf(root / kind / name / "maps.nc").attrs | words
            if kind == "features" and "fields" in settings:
                settings["period"] = _period(root / kind / name / "features.nc")
            if settings.get("k") == "auto" and settings["method"] == "kmeans":
                chosen = read_csv(root / kind / name / "elbow.csv").query("chosen").k.item()
                words["k"] = f"{chosen}, at the elbow's knee"
            references += [work for work in method.references if work not in references]
            marks = "".join(f" [{references.index(work) + 1}]" for work in method.references)
            sentences.append(method.sentence.format(**words, name=f"‘{name}’", prepared=_prepared(settings)) + marks)
            sentences += _warming(root / kind / name, settings)
    return " ".join(dict.fromkeys(sentences)), references
