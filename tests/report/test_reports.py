"""The pages, in headless Chromium."""

import shutil

import pytest
from helpers import read_tsv, write_text_table
from playwright.sync_api import sync_playwright
from small_cohort import LEFT, add_series, arguments

from bidsapp.cli.main import main
from bidsapp.demo.phantom import Tumor
from bidsapp.labels import LABEL_COLORS
from bidsapp.report.panels import painted, plane_grid, view_grid

HOSTILE = "<img/src=x/onerror=document.title='run'></script>$x^$"
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--enable-unsafe-swiftshader",
]


def run(*words):
    assert main(list(map(str, words))) == 0


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("reports")
    add_series(root, "sub-01", (0, Tumor(LEFT, 15, 22)), (90, Tumor(LEFT, 9, 18)), (180, Tumor(LEFT, 15, 22)))
    write_text_table(
        root / "bids/participants.tsv", "participant_id os_days os_event", "sub-01 400 1", f"{HOSTILE} 1 1"
    )
    write_text_table(
        root / "out/review.tsv", "participant_id session_id review note", f"sub-01 ses-1 accepted '{HOSTILE}"
    )
    run(*arguments(root))
    run(*arguments(root, "group"))
    return root


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture
def page(browser):
    """Fails the test if the page logs an error, asks for anything outside itself, or runs a user's text."""
    page, faults = browser.new_page(), []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on(
        "request", lambda r: r.is_navigation_request() or r.url.startswith(("data:", "blob:")) or faults.append(r.url)
    )
    yield page
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
    assert page.title() != "run"
    assert faults == []
    page.close()


def test_the_subject_page(root, page):
    assert (root / "out/sub-01.html").stat().st_size < 3 * 3e6
    page.goto((root / "out/sub-01.html").as_uri())
    assert page.locator(".chart .label").all_text_contents() == ["baseline", "PR", "PD"] * 2
    assert page.locator(".review input").first.input_value() == f"'{HOSTILE}"
    overlay = page.locator(".overlay image").first
    assert overlay.is_visible()
    page.uncheck("#overlays")
    assert not overlay.is_visible()
    for index in (0, 1):
        page.locator(".open-viewer").nth(index).click()
        page.wait_for_selector(f"#ses-{index + 1} .open-viewer:disabled", timeout=120_000)
    assert page.evaluate("viewer.volumes.length") == 2


def test_marks_saved_from_a_page_reach_the_group_level(root, page):
    page.goto((root / "out/group.html").as_uri())
    assert HOSTILE in page.inner_text("#excluded")
    page.click("text=sub-01 ses-2")
    page.select_option("#ses-2 .review select", "rejected")
    page.fill("#ses-2 .review input", "=1+1")
    with page.expect_download() as download:
        page.click("#save-review")
    saved = root / "out" / download.value.suggested_filename
    download.value.save_as(saved)
    assert read_tsv(saved)[1]["note"] == "'=1+1"
    run(*arguments(root, "group"))
    assert [row["rano_2d"] for row in read_tsv(root / "out/group/response.tsv")] == ["baseline", "n/a", "SD"]


def test_the_survival_page(tmp_path, page):
    rows = [f"{day} 1 {HOSTILE if day % 2 else '=cmd()'}" for day in range(1, 21)]
    table = write_text_table(tmp_path / "table.tsv", "t e arm", *rows)
    run("survival", table, tmp_path / "out", "--time", "t", "--event", "e", "--by", "arm")
    page.goto((tmp_path / "out/survival.html").as_uri())
    assert HOSTILE in page.inner_text("main")
    assert "'=cmd()" in [row["group"] for row in read_tsv(tmp_path / "out/kaplan_meier.tsv")]


@pytest.mark.parametrize("plane", ["axial", "coronal"])
def test_a_left_lesion_is_drawn_on_the_side_marked_l(plane):
    from small_cohort import phantom

    made = phantom(Tumor(LEFT, 12, 20))
    layer = painted(made.labels, plane_grid(view_grid(made.brain), plane, LEFT), LABEL_COLORS)
    rows, columns = layer[..., 3].nonzero()
    assert columns.min() > layer.shape[1] / 2
    assert rows.mean() < layer.shape[0] / 2  # anterior and superior are up
