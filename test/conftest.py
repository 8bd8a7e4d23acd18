import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data_dir():
    """Other people's recordings and files, which are not part of this repository."""
    default = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("SO_BENCH_DATA", default))
    if not folder.is_dir():
        pytest.skip(f"the real recordings are not at {folder}; set SO_BENCH_DATA")
    return folder
