"""A methods section for a paper, written from the data and settings that the jobs really used."""

from importlib.metadata import version
from string import Formatter
from typing import Any, NamedTuple

import pandas as pd
import xarray as xr
import yaml

from etesian.config import citations
from etesian.config.kinds import KINDS
from etesian.config.loading import load_node
from etesian.data.labelled import times_of
from etesian.report.study import Node, Study
from etesian.report.wording import listed

WORDED = {"method", "seed", "stability", "models", "periods", "timeline", "shown", "resamples", "remove_bias"}
WORDED |= {"anomaly", "detrend", "scale", "weights", "modes", "variance", "of", "model", "target", "runs", "surrogates"}
"""Settings that other words cover, or that only choose what is shown."""
ORIGINS = {"files": "gridded files", "table": "tables", "synthetic": "a generator of synthetic weather"}


class Methods(NamedTuple):
    paragraphs: list[str]
    references: list[str]


def _quoted(names: Any) -> str:
    return listed(f"‘{name}’" for name in ([names] if isinstance(names, str) else names))


def _field(row: pd.Series) -> str:
    row = row.fillna("")
    what = ", ".join(filter(None, [str(row.variable), row.units and f"in {row.units.replace('**', '')}"]))
    origin = ORIGINS.get(row.source, f"the source ‘{row.source}’")
    missing = f", with {row.missing:.1%} of its values missing" if row.missing >= 0.0005 else ""
    return (
        f"The field ‘{row.field}’{f' ({what})' if what else ''} came from {origin}. It has values {row.step} from "
        f"{row.start[:10]} to {row.end[:10]} ({row.sites}){missing}."
        + (f" It was made with {row.processing}." if row.processing else "")
    )


def _prepared(node: Node) -> str:
    settings = node.settings
    with xr.open_dataset(node.folder / "features.nc", engine="netcdf4", decode_times=False) as features:
        period = times_of(features).in_words()
    done = {
        "the seasonal cycle (three annual harmonics) was removed": settings.get("anomaly"),
        "each site's linear trend was removed": settings.get("detrend") == "linear",
        "each step's area mean was removed": settings.get("detrend") == "area-mean",
        "each site was scaled by its standard deviation": settings.get("scale") == "standard",
        "each site was scaled by its range": settings.get("scale") == "minmax",
        "gaps were filled with each site's mean": settings.get("gaps") == "mean",
        "sites were weighted by the root of their area": settings.get("weights") == "coslat",
        "sites were weighted by a Gaussian around a focus": settings.get("focus"),
    }
    steps = listed(text for text, applies in done.items() if applies)
    return f", for {period}" + (f". Before that, {steps}" if steps else "")


def _measured(node: Node) -> dict[str, Any]:
    """What the settings leave to the data."""
    settings, words = node.settings, {}
    if node.kind == "events":
        words["definition"] = node.maps("threshold").attrs["definition"]
        words["episodes"] = node.attrs("footprints")["definition"]
    if node.kind == "outlooks":
        words["account"] = node.attrs("legend")["account"]
    if node.kind in ("cases", "comparisons"):
        words["account"] = node.attrs("maps" if node.kind == "cases" else "legend")["account"]
    if "patterns" in settings and settings.get("model"):
        words["patterns"] = f"in {_quoted(settings['model'])}"
    if node.kind == "levels":
        words["sample"] = node.attrs("levels")["sample"]
    if node.kind == "links":
        words |= {key: node.maps("maps").attrs[key] for key in ("baseline", "left_out")}
    if node.kind == "features" and "fields" in settings:
        modes = node.table("variance").groupby("field", sort=False).explained.agg(["size", "sum"])
        kept = (
            f"{row['size']:.0f} EOFs of ‘{name}’ ({row['sum']:.0%} of its variance)" for name, row in modes.iterrows()
        )
        words |= {"prepared": _prepared(node), "kept": listed(kept)}
    if settings.get("k") == "auto" and settings["method"] == "kmeans":
        words["k"] = f"{node.table('elbow').query('chosen').k.item()}, at the elbow's knee"
    if settings.get("surrogates"):
        words["k"] = (
            f"{node.table('elbow').query('chosen').k.item()}, "
            f"{'chosen' if settings['k'] == 'auto' else 'tested'} by the "
            "classifiability index of Michelangeli et al. 1995 and the gap statistic, against "
            f"{settings['surrogates']} red-noise surrogates"
        )
    return words


def _removed(node: Node) -> list[str]:
    """What was taken out of other data before they were classified."""
    stem = next((stem for stem in ("ranking", "quality") if node.has(f"{stem}.csv")), None)
    shifted = [key.removeprefix("shift_") for key in node.table(stem).filter(regex="^shift_")] if stem else []
    has_history = any(model["historical"] for model in node.settings.get("models", {}).values())
    done = {
        f"the shift over years in the domain's mean of {_quoted(shifted)}": shifted,
        "the mean bias": (node.settings.get("remove_bias") and node.kind != "outlooks") or has_history,
    }
    removed = [text for text, applies in done.items() if applies]
    return [f"Beforehand, {listed(removed)} {'were' if len(removed) > 1 else 'was'} removed."] if removed else []


def _sentences(node: Node, settings: Any) -> list[str]:
    words: dict[str, Any] = {}
    for key, value in node.settings.items():
        if key in settings.refers and isinstance(value, str | list | dict):
            words[key] = _quoted(value.values() if isinstance(value, dict) else value)
        else:
            words[key] = (" × " if key == "shape" else ", ").join(map(str, value)) if isinstance(value, list) else value
    sentence = settings.definition.sentence
    main = " ".join([sentence.format(**words | _measured(node), name=_quoted(node.name)), *_removed(node)])
    return [main, *_further(node, settings)]


def _further(node: Node, settings: Any) -> list[str]:
    """The settings that differ from their defaults, and that no sentence has named."""
    named = {key for _, key, _, _ in Formatter().parse(settings.definition.sentence)} | WORDED
    named |= {"fields"} if node.kind == "outlooks" else set()
    named |= set(node.settings) - {"warming"} if node.kind == "cases" else set()
    named |= set(settings.refers) - {"given", "onset"}
    chosen = settings.model_dump(mode="json", exclude_defaults=True, exclude=named - {None})
    if node.kind == "features":
        chosen = {key: value for key, value in chosen.items() if key not in ("start", "end", "months")}
    pairs = [
        f"{key}: {yaml.safe_dump([value], default_flow_style=True, width=10**6).strip()[1:-1]}"
        for key, value in chosen.items()
    ]
    return [f"Further settings of ‘{node.name}’ were {'; '.join(pairs)}."] if pairs and node.kind != "events" else []


def methods(study: Study) -> Methods:
    paragraphs, references = [" ".join(_field(row) for _, row in study.top.table("fields").iterrows())], set()
    for kind in KINDS:
        sentences = []
        for node in study.all(kind):
            settings = load_node(kind, node.name, node.settings)
            sentences += (own := _sentences(node, settings))
            references |= set(settings.definition.references)
            references |= {work for words, work in citations.BY_SETTINGS.items() if words in own[0]}
        paragraphs.append(" ".join(dict.fromkeys(sentences)))
    paragraphs.append(f"All analyses were made with Etesian {version('etesian')}.")
    return Methods(list(filter(None, paragraphs)), sorted(references))
