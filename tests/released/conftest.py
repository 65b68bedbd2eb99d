import sys
from pathlib import Path
from shutil import copytree, ignore_patterns

import httpx2
import pytest
from tests.processes import serving
from tests.released.stored import FILES


@pytest.fixture
def files(tmp_path, monkeypatch):
    """A copy of the first release's files that a test may harm, as the working directory."""
    folder = Path(copytree(FILES, tmp_path / "files", ignore=ignore_patterns("second")))
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture(scope="package")
def http():
    """A client of `sepnet serve` on the released bundles, which is set up by variables."""
    variables = {
        "SEPNET_PATH": str(FILES),
        "SEPNET_DEFAULT_MODEL": "table",
        "SEPNET_HOST": "localhost",
        "SEPNET_ROOT_PATH": "/behind",
        "SEPNET_DRAIN_SECONDS": "0",
    }
    command = [sys.executable, "-m", "sepnet", "serve"]
    with (
        serving(command, variables=variables) as server,
        httpx2.Client(base_url=server.address, trust_env=False, timeout=60) as client,
    ):
        yield client
