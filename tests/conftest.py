import os
from pathlib import Path

import pytest

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def data():
    """The folder of real test data, from GLIOMETRY_TEST_DATA. CI sets it, and fails if it is not there."""
    folder = os.environ.get("GLIOMETRY_TEST_DATA")
    if not folder:
        pytest.skip("real data: set GLIOMETRY_TEST_DATA (see docs/development.md)")
    assert Path(folder, "bids").is_dir(), f"GLIOMETRY_TEST_DATA={folder} holds no bids/ folder"
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def preop_run(data, tmp_path_factory):
    """The output folder of one participant run on the six pre-operative cases. Copy it before changing it."""
    from helpers import gliometry

    out = tmp_path_factory.mktemp("preop")
    gliometry(data / "bids/preop", out, "participant")
    return out
