import shutil
import sys
from pathlib import Path

import httpx2
import pytest
from tests.processes import serving
from tests.released.surface import FILES


@pytest.fixture
def files(tmp_path, monkeypatch):
    """A copy of the released files that a test may harm, as the working directory."""
    folder = Path(shutil.copytree(FILES, tmp_path / "files"))
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture(scope="package")
def server_log(tmp_path_factory):
    return tmp_path_factory.mktemp("server") / "log"


@pytest.fixture(scope="package")
def http(server_log):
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
        server_log.open("wb") as log,
        serving(command, variables=variables, stdout=log, stderr=log) as server,
        httpx2.Client(base_url=server.address, trust_env=False, timeout=60) as client,
    ):
        yield client
