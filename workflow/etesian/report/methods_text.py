"""A methods paragraph, written from the settings that the jobs really used."""

import json
from pathlib import Path
from typing import Any

from etesian.config.kinds import KINDS
from etesian.config.loading import load_node
from etesian.report.style import MONTHS
from etesian.storage.result_files import read_csv, read_netcdf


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
            if settings.get("k") == "auto" and settings["method"] == "kmeans":
                chosen = read_csv(root / kind / name / "elbow.csv").query("chosen").k.item()
                words["k"] = f"{chosen}, at the elbow's knee"
            references += [work for work in method.references if work not in references]
            marks = "".join(f" [{references.index(work) + 1}]" for work in method.references)
            sentences.append(method.sentence.format(**words, name=f"‘{name}’", prepared=_prepared(settings)) + marks)
    return " ".join(dict.fromkeys(sentences)), references
