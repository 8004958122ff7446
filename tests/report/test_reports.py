"""The pages, in headless Chromium."""

import base64
import io
import shutil

import numpy as np
import PIL.Image
import pytest
from helpers import read_tsv, write_text_table
from playwright.sync_api import sync_playwright
from scipy import ndimage
from small_cohort import LEFT, add_series, arguments, phantom

from bidsapp.cli.main import main
from bidsapp.demo.phantom import Tumor
from bidsapp.imaging.resample import resample
from bidsapp.report.panels import PLANES, gray, make_panel, plane_grid, view_grid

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


def save_marks(page, folder):
    with page.expect_download() as download:
        page.click("#save-review")
    download.value.save_as(saved := folder / download.value.suggested_filename)
    return saved


def test_marks_over_two_sittings_and_two_pages(root, page, tmp_path):
    root = shutil.copytree(root, tmp_path / "copy")
    subject, group = ((root / "out" / name).as_uri() for name in ("sub-01.html", "group.html"))

    def calls_and_marks():
        run(*arguments(root, "group"))
        marks = sorted(
            (row["session_id"], row["review"], row["review_note"]) for row in read_tsv(root / "out/group/qc.tsv")
        )
        return [row["rano_2d"] for row in read_tsv(root / "out/group/response.tsv")], [row[1:] for row in marks[1:]]

    page.goto(group)
    assert HOSTILE in page.inner_text("#excluded")
    page.click("text=sub-01 ses-2")
    page.select_option("#ses-2 .review select", "rejected")
    page.fill("#ses-2 .review input", "=1+1")
    first = save_marks(page, root / "out")

    page.goto(subject)  # before any run has merged it
    assert page.input_value("#ses-2 .review select") == "rejected"
    page.fill("#ses-3 .review input", "a note with no mark")
    assert save_marks(page, root / "out") != first
    expected = [("rejected", "'=1+1"), ("n/a", "a note with no mark")]
    assert calls_and_marks() == (["baseline", "n/a", "SD"], expected)

    page.evaluate("localStorage.clear()")  # as on another computer
    page.goto(subject)
    assert page.input_value("#ses-2 .review select") == "rejected"
    old_group = shutil.copy(root / "out/group.html", root / "out/old.html")
    page.select_option("#ses-2 .review select", "")
    save_marks(page, root / "out")
    page.evaluate("localStorage.clear()")
    page.goto(old_group.as_uri())  # it still shows the rejection, and must not save it again
    save_marks(page, root / "out")
    first.touch()
    assert calls_and_marks() == (["baseline", "PR", "PD"], [("n/a", "'=1+1"), expected[1]])


def test_the_survival_page(tmp_path, page):
    rows = [f"{day} 1 {HOSTILE if day % 2 else '=cmd()'}" for day in range(1, 21)]
    table = write_text_table(tmp_path / "table.tsv", "t e arm", *rows)
    run("survival", table, tmp_path / "out", "--time", "t", "--event", "e", "--by", "arm")
    page.goto((tmp_path / "out/survival.html").as_uri())
    assert HOSTILE in page.inner_text("main")
    assert "'=cmd()" in [row["group"] for row in read_tsv(tmp_path / "out/kaplan_meier.tsv")]


def test_a_left_lesion_is_drawn_on_the_side_marked_l(root, page):
    """The letters are read where the browser draws them, and the lesion where the overlay has it."""
    page.goto((root / "out/sub-01.html").as_uri())
    for plane, sides, expected in (("axial", "RL", "L"), ("coronal", "RL", "L"), ("sagittal", "AP", "A")):
        figure = page.locator(f"#ses-1 svg[aria-label='post-contrast T1, {plane}']").first
        letters = {text.text_content(): text.bounding_box()["x"] for text in figure.locator("text").all()}
        overlay = figure.locator(".overlay image")
        rows, columns = decoded(overlay.get_attribute("href"))[..., 3].nonzero()
        box, (height, width, _) = overlay.bounding_box(), decoded(overlay.get_attribute("href")).shape
        lesion_x = box["x"] + box["width"] * columns.mean() / width
        assert "".join(sorted(letters, key=letters.get)) == sides
        assert min(letters, key=lambda letter: abs(letters[letter] - lesion_x)) == expected
        assert rows.mean() < height / 2  # anterior and superior are up


def decoded(uri):
    return np.asarray(PIL.Image.open(io.BytesIO(base64.b64decode(uri.partition(",")[2]))))


def test_pictures_show_nothing_beyond_15_mm_of_the_brain():
    brain = phantom().brain
    bright = brain.with_data(np.full(brain.data.shape, 100, np.float32))
    away_mm = ndimage.distance_transform_edt(~brain.data, brain.grid.spacing_mm)
    for plane in PLANES:
        grid = plane_grid(view_grid(brain), plane, LEFT)
        pixels = decoded(make_panel("", plane, grid, gray(bright, grid, brain))["image"])
        there_mm = resample(brain.with_data(away_mm), grid).data[..., 0]
        assert pixels[there_mm > 16].max() < 25 and pixels[(there_mm > 0) & (there_mm < 4)].mean() > 100
