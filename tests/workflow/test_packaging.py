"""The sdist and the wheel carry the workflow, and run outside the checkout."""

import os
import subprocess
import sys
import sysconfig
import tarfile
import zipfile
from pathlib import Path

import pytest
import yaml

from support.helpers import ROOT, synthetic


def build(kind, source):
    command = [sys.executable, "-m", "hatchling", "build", "--target", kind, "--directory", Path(kind).resolve()]
    subprocess.run(command, cwd=source, check=True, capture_output=True)
    return next(Path(kind).iterdir())


@pytest.mark.slow
def test_a_wheel_built_from_the_sdist_gives_a_report():
    with tarfile.open(build("sdist", ROOT)) as sdist:
        sdist.extractall("source", filter="data")
    with zipfile.ZipFile(build("wheel", next(Path("source").iterdir()))) as wheel:
        wheel.extractall("site")
    environment = os.environ | {"PYTHONPATH": str(Path("site").resolve()), "NUMBA_CACHE_DIR": ""}
    # Without site's own path files, the checkout's editable install is out of sight.
    alone = f"import sys; sys.path.append({sysconfig.get_path('purelib')!r}); from etesian.cli import main"
    subprocess.run([sys.executable, "-S", "-c", f"{alone}; main(['init', 'here'])"], env=environment, check=True)
    assert Path("here/profiles/slurm/profile.yaml").exists() and "name: demo" in Path("here/study.yaml").read_text()

    study = {
        "name": "one",
        "fields": {"t": synthetic("temperature")},
        "events": {"cold": {"field": "t", "below": "p5"}},
    }
    Path("here/study.yaml").write_text(yaml.safe_dump(study))
    command = [sys.executable, "-m", "snakemake", "--cores", "2"]
    done = subprocess.run(command, cwd="here", env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "5.00% of observed steps" in Path("here/results/one/report.html").read_text()
    assert list(Path("site/etesian/methods").rglob("*.nbi")), "the jobs ran another copy"
