"""The cache between working directories, and the command that lists and removes what is stored."""

import contextlib
import os
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from etesian.analysis.patterns import clusters, lattices
from etesian.cli import main
from etesian.errors import StudyError
from etesian.methods.classify.ward import fit_ward
from etesian.runtime import cache
from etesian.storage import field_store as store
from support.helpers import grid, load, result, run, saved, small_study, snakemake, synthetic, tables

LINK = "results/test/links/link/table.csv"


@pytest.fixture
def shared(tmp_path):
    (tmp_path / "cache").mkdir()
    return tmp_path / "cache"


@pytest.fixture
def computed(monkeypatch):
    """The jobs that the cache did not serve."""
    missed, fetch = [], cache.Entry.fetch
    monkeypatch.setattr(cache.Entry, "fetch", lambda entry: fetch(entry) or missed.append(entry.job.rule))
    return missed


def inside(folder):
    Path(folder).mkdir(exist_ok=True)
    return contextlib.chdir(folder)


def study_on_a_file(change=0):
    dataset = grid(times=1200, lat=range(20), lon=range(30))
    dataset.x[600, 5, 5] += change
    config = small_study()
    config["fields"]["wind"] = saved(dataset)
    os.utime("x.nc", (1e9, 1e9))
    return config


@pytest.mark.slow
def test_snakemake_serves_a_second_directory_from_the_cache(shared, monkeypatch):
    monkeypatch.setenv("SNAKEMAKE_OUTPUT_CACHE", str(shared))
    first, second = (snakemake(small_study(), LINK, "--cache", "--directory", name) for name in "ab")
    assert "from the cache" not in first and second.count("taken from the cache") == 7 and "converting" not in second
    assert tables("a") == tables("b") and "results/test/regions/zones/elbow.csv" in tables("b")
    assert "Nothing to be done" in snakemake(small_study(), LINK, "--directory", "b")
    named = snakemake(small_study(), "features.pcs", "--cache", "features.pcs", "--directory", "c")
    assert named.count("taken from the cache") == 1 and "converting" in named


@pytest.mark.slow
def test_only_the_same_content_settings_and_code_are_served(shared, computed, monkeypatch):
    def misses(folder, change=0, **sections):
        computed.clear()
        with inside(folder):
            run(study_on_a_file(change) | sections, cache=shared)
        return set(computed)

    assert len(misses("a")) == 12
    assert not misses("b", name="other") and list(tables("b").values()) == list(tables("a").values())
    # One value differs, under the same name, size and time.
    assert misses("c", change=50) >= {"fields.wind", "events.gales", "regions.zones", "links.link"}
    assert "features.pcs" not in computed and tables("c")[LINK] != tables("a")[LINK]
    kmeans = {"som": {"method": "kmeans", "features": "pcs", "k": 4}}
    after = {"composites.patterns.som", "links.link", "leaderboard", "model.patterns.som", "model.links.link"}
    assert misses("d", patterns=kmeans) == {"patterns.som", *after}
    assert "patterns.som" in misses("e", seed=1)
    monkeypatch.setattr("etesian.planning.plan.stage_logic", lambda *modules: "changed")
    monkeypatch.setattr(
        lattices, "by_som", lambda *given, features: clusters.classified(*given, features, partial(fit_ward, k=4))
    )
    assert "patterns.som" in misses("f") and tables("f")[LINK] != tables("a")[LINK]


def test_a_store_that_is_read_in_place_is_known_by_its_content(shared, computed, monkeypatch):
    monkeypatch.setattr("etesian.sources.gridded.files.CHUNK_VALUES", 1000)
    config = {"fields": {"x": {"source": "files", "path": "x.zarr", "variable": "x"}}}
    config["events"] = {"high": {"field": "x", "above": "p50"}}
    for folder, value in (("a", 1), ("b", 1), ("c", 2)):
        with inside(folder):
            grid(value + np.linspace(-1, 1, 101)[:, None, None], 101).to_zarr("x.zarr", consolidated=False)
            run(config, cache=shared)
            assert (result("events/high/threshold.nc").threshold == value).all()
    assert computed.count("events.high") == 2


@pytest.mark.parametrize("pattern", ["*-links-*/table.csv", "*-fields-*/*/2002-*/values/0.0"])
def test_a_damaged_entry_is_computed_again(shared, pattern):
    with inside("a"):
        run(small_study(), cache=shared)
    next(shared.glob(pattern)).write_text("damaged")
    with inside("b"):
        run(small_study(), cache=shared)
    assert tables("a") == tables("b")


def test_an_edited_result_does_not_reach_the_cache(shared):
    for folder in "ab":
        with inside(folder):
            run(small_study(), cache=shared)
            assert Path(LINK).read_text().startswith("pattern,")
            Path(LINK).write_text("edited")
    with pytest.raises(StudyError, match=r"SNAKEMAKE_OUTPUT_CACHE names .*absent"):
        run(small_study(), cache=shared / "absent")


def test_stores_are_listed_and_removed_but_shared_pieces_stay(capsys):
    def stores(*arguments, status=0):
        assert main(["stores", *arguments]) == status
        return "".join(capsys.readouterr())

    assert "Nothing is stored" in stores()
    (long, _), (short, values) = load(synthetic()), load(synthetic(end=2002))
    download = Path("resources/downloads/cds/geopotential-0123456789abcdef/1999_01.nc")
    download.parent.mkdir(parents=True)
    download.write_bytes(bytes(2_500_000))
    Path("s.yaml").write_text(str({"name": "mine", "fields": {"a": synthetic(end=2002)}}))
    lines = {line.split()[0]: line for line in stores("s.yaml").splitlines()}
    assert "1,461 steps × 48 sites, 2001–2004; unused" in lines[long.path.stem]
    assert "used by mine" in lines[short.path.stem] and "2.5 MB" in lines["geopotential-0123456789abcdef"]

    assert (
        "did you mean" in stores("--remove", "geopotential-0123456789abcdef", long.path.stem[1:], status=1)
        and download.exists()
    )
    stores("--remove", "geopot*", long.path.stem)
    assert not download.exists() and sorted(p.name[:4] for p in Path().rglob("*.zarr")) == ["2001", "2002"]
    assert np.array_equal(store.open_field(short.path).read(np.arange(730)), values)
    short.path.unlink()
    stores("--remove", "leftovers", "retired")
    assert not list(Path("resources").iterdir())


@pytest.mark.parametrize("pattern", ["leftovers", "*"])
def test_removing_stores_spares_the_users_own_files(pattern):
    field, _ = load(synthetic())
    field.path.unlink()
    downloaded = "resources/downloads/cds/msl-0123456789abcdef"
    mine = [
        *(f"resources/fields/{name}" for name in ("mine/t.zarr/0.0", "mine.npz", "sites.json", ".notes.partial")),
        *(f"resources/downloads/{name}" for name in ("era5/2001_01.nc", "era5/z/2001_01.nc", "cds/z/2001_01.nc")),
        *(f"resources/{name}/mine.nc" for name in ("unpacked", "checkpoints", "retired/test/links-a", "downloads/web")),
        f"{downloaded}/notes.txt",
        f"{downloaded}/2002_01.nc",
        f"{next(Path().glob('resources/fields/*/'))}/notes.txt",
    ]
    for path in map(Path, [*mine, f"{downloaded}/2001_01.nc"]):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("{}")
    reader = {"source": "files", "path": f"{downloaded}/2002_01.nc", "variable": "msl"}
    Path("s.yaml").write_text(str({"name": "s", "fields": {"a": reader}}))
    assert main(["stores", "s.yaml", "--remove", pattern]) == 0
    left = {str(path) for path in Path("resources").rglob("*") if path.is_file()}
    assert left == {*mine, *([f"{downloaded}/2001_01.nc"] if pattern == "leftovers" else [])}
