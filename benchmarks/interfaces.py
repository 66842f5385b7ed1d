"""Events, outlooks, cases and regimes through each interface: `python benchmarks/interfaces.py [SHAPE ...]`.

Each cell has the seconds of the Python function, and then those that Snakemake records for the node's job.
"""

import contextlib
import json
import sys
import tempfile
import warnings
from pathlib import Path

import pandas as pd
import yaml

import etesian
from etesian.study.shipped import WORKFLOW
from harness import best_time, watched

SHAPES = {
    "small": {"shape": [7, 11], "start": 2005, "end": 2016},
    "wide": {"shape": [90, 130], "start": 2005, "end": 2016},
    "long": {"shape": [19, 23], "start": 1921, "end": 2016},
}
FIELDS = {"mslp": "pressure", "wind": "wind_speed", "tx": "temperature"}
PERIODS = [{"end": 2010}, {"start": 2011}]
NODES = {
    "features": {"pcs": {"method": "eof", "fields": ["mslp"], "modes": 14, "anomaly": True}},
    "events": {
        "gales": {"field": "wind", "above": "p98"},
        "waves": {"field": "tx", "above": "p90", "window": "15d", "detrend": "linear", "lasting": "3d"},
        "mild": {"field": "tx", "above": "p95", "anomaly": True},
        "either": {"any_of": ["gales", "mild"]},
    },
    "patterns": {
        "regimes": {"method": "kmeans", "features": "pcs", "k": 6},
        "how-many": {"method": "kmeans", "features": "pcs", "k": "auto", "k_max": 6, "surrogates": 20},
        "sharp": {"method": "targeted", "features": "pcs", "events": "gales", "k": 9, "context": "1d"},
    },
    "links": {"gales": {"patterns": "regimes", "events": "gales", "by": "season", "onset": ["mslp"]}},
    "outlooks": {"hindcast": {"link": "gales", "fields": {"mslp": "hindcasts"}, "observed": "gales"}},
    "cases": {
        "one": {"date": "2012-06-15", "features": "pcs", "events": "waves", "fields": ["tx"], "periods": PERIODS},
        "all": {"features": "pcs", "fields": ["tx"]},
    },
}


def study(shape):
    fields = {name: {"source": "synthetic", "variable": own, **SHAPES[shape]} for name, own in FIELDS.items()}
    fields["hindcasts"] = {"source": "analogues", "field": "mslp", "spacing": "14d", "lead": "10d", "start": 2012}
    return {"name": "faces", "fields": fields, **NODES}


def in_python(config):
    seconds = {}

    def timed(rule, function, *arguments, **keywords):
        seconds[rule], result = best_time(lambda: function(*arguments, **keywords), 1)
        return result

    def own(rule, *without):
        kind, name = rule.split(".")
        return {key: value for key, value in NODES[kind][name].items() if key not in without}

    mslp, wind, tx = (timed(f"fields.{name}", etesian.field, **config["fields"][name]) for name in FIELDS)
    pcs = timed("features.pcs", etesian.extract_features, {"mslp": mslp}, **own("features.pcs", "fields"))
    gales, waves, mild = (
        timed(f"events.{name}", etesian.find_events, field, **own(f"events.{name}", "field"), name=name)
        for name, field in (("gales", wind), ("waves", tx), ("mild", tx))
    )
    timed("events.either", etesian.find_events, any_of=[gales, mild])
    regimes = timed("patterns.regimes", etesian.classify, pcs, **own("patterns.regimes", "features"))
    timed("patterns.how-many", etesian.classify, pcs, **own("patterns.how-many", "features"))
    timed("patterns.sharp", etesian.classify, pcs, **own("patterns.sharp", "features") | {"events": gales})
    link = timed("links.gales", etesian.link, regimes, gales, by="season", onset={"mslp": mslp})
    timed("model.links.gales", link.save, "model.nc")
    hindcasts = etesian.ensemble(**config["fields"]["hindcasts"] | {"field": mslp})
    timed("outlooks.hindcast", etesian.outlook, link, {"mslp": hindcasts}, observed=gales)
    timed("cases.one", etesian.analogues, pcs, date="2012-06-15", events=waves, fields={"tx": tx}, periods=PERIODS)
    timed("cases.all", etesian.analogues, pcs, fields={"tx": tx})
    return seconds


def measure(shape):
    config = study(shape)
    Path("study.yaml").write_text(yaml.safe_dump(config))
    python = in_python(config)
    command = [sys.executable, "-m", "snakemake", "-s", WORKFLOW / "Snakefile", "--configfile", "study.yaml"]
    whole, _, _ = watched([*command, "--cores", "all"])
    records = [json.loads(path.read_text()) for path in Path(".snakemake/metadata").rglob("*") if path.is_file()]
    jobs = {own["rule"]: own["endtime"] - own["starttime"] for own in records}
    cells = {rule: f"{python[rule]:.1f} / {jobs[rule]:.1f}" for rule in python}
    cells["all figures"] = f"– / {sum(jobs[rule] for rule in jobs if rule.startswith('figures')):.1f}"
    cells["the whole study"] = f"{sum(python.values()):.1f} / {whole:.1f}"
    for words in (["check", "study.yaml"], ["stores", "study.yaml"]):
        cells[f"`etesian {words[0]}`"] = f"{watched([Path(sys.executable).with_name('etesian'), *words])[0]:.1f}"
    return cells


def main(shapes):
    warnings.simplefilter("ignore")
    columns = {}
    # The first round only loads the libraries and compiles the kernels.
    for shape in ["small", *shapes]:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            columns[shape] = measure(shape) if columns else in_python(study(shape))
    print(f"| job | {' | '.join(shapes)} |\n|---|{'--:|' * len(shapes)}")
    for rule, row in pd.DataFrame({shape: columns[shape] for shape in shapes}).iterrows():
        print(f"| {rule} | {' | '.join(row)} |")


if __name__ == "__main__":
    main(sys.argv[1:] or list(SHAPES))
