import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

from etesian.config.loading import load_study
from etesian.config.reference import json_schema
from etesian.errors import StudyError
from etesian.planning.plan import Plan
from etesian.study.config_files import read_config
from etesian.study.shipped import STUDIES
from support.helpers import error_lines, result, small_study, snakemake, synthetic


def changed(path, value):
    config = small_study()
    *parents, key = path.split(".")
    section = config
    for parent in parents:
        section = section[parent]
    section[key] = value
    return config


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("feilds", {}, "feilds: unknown key; did you mean 'fields'"),
        ("patterns.som.shap", [2, 2], r"patterns.som.shap: unknown key; did you mean 'shape'"),
        ("patterns.som.method", "smo", "patterns.som.method: 'smo' is unknown; did you mean 'som'"),
        ("patterns.som.features", "pc", "patterns.som.features: no 'pc' under features; did you mean 'pcs'"),
        ("patterns.som.composites", ["mlsp"], "patterns.som.composites: .*did you mean 'mslp'"),
        ("patterns.som", {"features": "pcs"}, "patterns.som: the key 'method' is needed"),
        ("patterns.som", {"method": "som", "features": "pcs"}, "patterns.som.shape: this key is needed"),
        ("patterns.som.shape", [0, 3], "patterns.som.shape: 0 is not valid"),
        ("patterns.som.shape", [300, 300], "more than 2500 nodes"),
        ("patterns.som", "som", "patterns.som: "),
        ("regions.zones.k", "many", "regions.zones.k: 'many' is not valid.*'auto'"),
        ("fields.mslp.area", {"nort": 1, "south": 0, "west": 0, "east": 1}, "area.nort: .*did you mean 'north'"),
        ("fields.mslp.area", {"north": 0, "south": 1, "west": 0, "east": 1}, "swap them"),
        ("fields.mslp.start", "2009-01-01", "start 2009-01-01 lies after end"),
        ("fields.mslp.end", "31/12/2004", "fields.mslp.end: write 31/12/2004 as a day"),
        ("fields.mslp", {"source": "field", "field": "mslp"}, "cycle"),
        ("fields.mslp", {"source": "files", "path": "no/*.nc", "variable": "x"}, r"fields.mslp: path: no file.*no/\*"),
        ("features.pcs.variance", 0.9, "exactly one of variance and modes"),
        ("features.pcs.months", [13], "features.pcs.months: 13 is not valid"),
        ("features.pcs.modes", {"slp": 3}, "modes names 'slp'"),
        ("events.gales.above", "98%", "events.gales.above: .*percentile such as p98"),
        ("events.gales.below", 3, "exactly one of above and below"),
        ("events.gales.above", "p0.0000001", "events.gales.above: p0.0000001 is not a percentile from p0.0001"),
        ("events.gales.above", "1e400", "events.gales.above: 1e400 is larger"),
        ("events.gales.lasting", "9" * 400 + "d", "events.gales.lasting: .* longer than the limit"),
        ("events.time", {"field": "wind", "above": 1}, "events.time: .*rename"),
        ("patterns.som.steps", 10**12, "patterns.som.steps: 1000000000000 is not valid"),
        ("patterns.som.steps", 10**8, "patterns.som: steps are whole passes"),
        ("fields.mslp.shape", [50_000, 50_000], "more than 10,000,000 points"),
        ("fields.mslp.step", "1s", "more than 10,000,000 steps"),
        ("fields.mslp_anomaly", synthetic(), "patterns.som: .*mslp_anomaly.*rename"),
        ("name", "../outside", "name: .*folder name"),
        ("links", {"..": {"patterns": "som", "events": "gales"}}, "folder name"),
    ],
)
def test_mistakes_are_named(path, value, message):
    with pytest.raises(StudyError, match=message):
        Plan(load_study(changed(path, value)))


def test_a_repeated_key_is_refused():
    Path("twice.yaml").write_text("name: a\nevents:\n  cold: {}\n  cold: {}\n")
    with pytest.raises(StudyError, match=r"'cold' is given twice \(line 4\)"):
        read_config(Path("twice.yaml"))


@pytest.mark.parametrize("path", STUDIES.values(), ids=lambda path: path.stem)
def test_shipped_studies_are_valid(path):
    assert load_study(read_config(path)).fields
    jsonschema.validate(json.loads(json.dumps(read_config(path), default=str)), json_schema())


def test_stores_are_shared_between_names_and_studies():
    one = Plan(load_study({"name": "a", "seed": 1, "fields": {"p": synthetic(), "q": synthetic()}}))
    other = Plan(load_study({"name": "b", "fields": {"r": dict(reversed(synthetic().items()))}}))
    assert [job.spec for job in one.jobs("fields")] == [job.spec for job in other.jobs("fields")]


def test_planning_loads_nothing_heavy():
    code = "import sys, etesian.cli.commands, etesian.study.snakefile\n"
    code += "print({'numpy', 'pandas', 'xarray'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_too_many_nodes_and_too_long_a_chain_are_refused():
    chain = {"0": synthetic()} | {str(n + 1): {"source": "field", "field": str(n)} for n in range(2100)}
    with pytest.raises(StudyError, match="2,101 nodes"):
        load_study({"name": "a", "fields": chain})
    with pytest.raises(StudyError, match=r"fields\.50: ends a chain"):
        load_study({"name": "a", "fields": dict(list(chain.items())[:99])})


def bomb(form):
    lines = [f"a{n + 1}: &a{n + 1} " + form(f"*a{n}") for n in range(20)]
    return "\n".join(["name: a", "a0: &a0 {x: 1}", *lines])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (bomb(lambda alias: f"{{a: {alias}, b: {alias}, c: {alias}}}"), "over 200,000 values"),
        (bomb(lambda alias: f"[{alias}, {alias}, {alias}]"), "over 200,000 values"),
        (bomb(lambda alias: f"[[{alias}]]"), "30 levels"),
        ("name: a\ntitle: " + "[" * 5000 + "]" * 5000, "30 levels"),
        ("name: a\nfields: &all {again: *all}", "over 200,000 values"),
    ],
    ids=["maps", "lists", "deep-aliases", "deep", "endless"],
)
def test_a_config_past_the_limits_is_refused_before_snakemake_loads_it(text, message):
    Path("big.yaml").write_text(text)
    (line,) = error_lines(snakemake("big.yaml", fails=True))
    assert "big.yaml" in line and message in line


def test_a_leading_zero_is_not_octal():
    Path("s.yaml").write_text(
        "name: test\nevents: {010: {field: p, above: 010}}\n"
        "fields: {p: {source: synthetic, variable: wind_speed, shape: [2, 010], months: [01, 08, 010], end: 2001,"
        " area: {north: 060, south: 040, west: -010, east: 05}}}"
    )
    snakemake("s.yaml", "results/test/events/010/threshold.nc")
    maps = result("events/010/threshold.nc")
    assert maps.lat.values.tolist() == [40, 60] and maps.lon.values[[0, 9]].tolist() == [-10, 5]
    assert (maps.threshold == 10).all() and result("events/010/monthly.csv").dropna().month.tolist() == [1, 8, 10]
