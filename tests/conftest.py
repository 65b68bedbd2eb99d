import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data sets, which is not part of the repository."""
    folder = os.environ.get("SEPNET_DATA")
    if not folder:
        pytest.skip("SEPNET_DATA does not name the folder of public data sets")
    return Path(folder)
