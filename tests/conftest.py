import gc
import os
from pathlib import Path

import pytest

# Before NumPy loads. Threads that spin while they wait take the cores from the tests beside them.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
# As in a job's own process.
gc.set_threshold(50_000)

DATA = Path(os.environ["ETESIAN_TEST_DATA"]).resolve() if os.environ.get("ETESIAN_TEST_DATA") else None


@pytest.fixture(autouse=True)
def scratch_directory(tmp_path, monkeypatch):
    """Each test works in its own folder, and can reach neither a real CDS key nor a proxy."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CDSAPI_RC", str(tmp_path / "no-cdsapirc"))
    monkeypatch.delenv("CDSAPI_URL", raising=False)
    monkeypatch.delenv("CDSAPI_KEY", raising=False)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("ETESIAN_RETRY_SECONDS", "0.02")


@pytest.fixture
def data():
    if DATA is None:
        pytest.skip("ETESIAN_TEST_DATA names no folder of real data")
    return DATA
