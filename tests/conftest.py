import os
from pathlib import Path

import pytest

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _failed_if_skipped((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _failed_if_skipped((yield))


def _failed_if_skipped(report):
    """Where CI has the real data it has everything, so a skip there is a check that silently did not run."""
    if report.skipped and os.environ.get("CI") and os.environ.get("GLIOMETRY_TEST_DATA"):
        report.outcome, report.longrepr = "failed", f"no test may skip in CI: {report.longrepr[-1]}"
    return report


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


@pytest.fixture(scope="module")
def browser():
    from browsing import chromium

    with chromium() as started:
        yield started


@pytest.fixture
def page(browser):
    from browsing import watched_page

    with browser.new_context() as context, watched_page(context) as opened:
        yield opened
