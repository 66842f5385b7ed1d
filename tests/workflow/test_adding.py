"""What the architecture promises to those who add a method."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from support.helpers import ROOT, small_study


@pytest.mark.slow
def test_the_docs_new_classification_takes_two_files():
    shutil.copytree(ROOT / "workflow/etesian", "etesian")
    page = (ROOT / "docs/architecture.md").read_text()
    settings, code = re.findall(r"```py\n(.*?)```", page, re.DOTALL)
    config = Path("etesian/config/patterns.py")
    config.write_text(
        config.read_text().replace(
            "PatternsNode = Annotated[\n", f"{settings}\nPatternsNode = Annotated[\n    QuantilePatterns |"
        )
    )
    Path("etesian/analysis/patterns/quantiles.py").write_text(code)

    study = small_study()
    study["patterns"] = {
        "som": {"method": "quantiles", "features": "pcs", "k": [2, 3]},
        "new": {"method": "assign", "patterns": "som.k3", "fields": {"mslp": "mslp"}},
    }
    script = f"""
import sys; sys.path.append({str(ROOT / "tests")!r})
import etesian
from etesian.report.methods_text import methods
from etesian.report.study import Study
from support.helpers import run, Path
run({study!r})
print(methods(Study(Path("results/test"), {{"patterns": ["som.k3"]}})))
print(etesian.classify(etesian.open_results("results/test").features.pcs, method="quantiles", k=4))
"""
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "into 3 classes" in output.stdout and "4 by quantiles" in output.stdout, output.stderr
    fitted, assigned = (pd.read_csv(f"results/test/patterns/{name}/labels.csv").pattern for name in ("som.k3", "new"))
    assert fitted.equals(assigned) and len(pd.read_csv("results/test/links/link/sweep.csv")) == 2
