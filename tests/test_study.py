import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

from etesian.errors import StudyError
from etesian.study.fingerprints import code_digest
from etesian.study.loading import load_study, read_config
from etesian.study.plan import Plan
from etesian.study.reference import json_schema
from etesian.study.shipped import STUDIES
from helpers import small_study, synthetic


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


def test_a_stage_depends_on_the_code_that_it_imports(monkeypatch):
    from etesian.study import fingerprints

    stages = ("patterns", "events", "fields")
    before = {stage: code_digest(f"etesian.stages.{stage}") for stage in stages}
    real = fingerprints._module
    monkeypatch.setattr(fingerprints, "_module", lambda m: ("edited", []) if m.endswith("methods.som") else real(m))
    assert [stage for stage in stages if code_digest.__wrapped__(f"etesian.stages.{stage}") != before[stage]] == [
        "patterns"
    ]


def test_planning_loads_nothing_heavy():
    code = "import sys, etesian.cli, etesian.study.workflow; print({'numpy', 'pandas', 'xarray'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
