"""The pages, in headless Chromium."""

import base64
import io
import re
import shutil
from itertools import combinations

import numpy as np
import PIL.Image
import pytest
from browsing import save_marks, screen_of
from helpers import read_tsv, write_text_table
from playwright.sync_api import expect
from scipy import ndimage
from small_cohort import LEFT, add_exam, add_series, arguments, phantom

from bidsapp.cli.main import main
from bidsapp.demo.phantom import Tumor
from bidsapp.imaging.resample import resample
from bidsapp.report.panels import PLANES, gray, make_panel, plane_grid, view_grid

HOSTILE = "<img/src=x/onerror=document.title='run'></script>$x^$"


def run(*words):
    assert main(list(map(str, words))) == 0


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("reports")
    add_series(root, "sub-01", (0, Tumor(LEFT, 15, 22)), (90, Tumor(LEFT, 9, 18)), (180, Tumor(LEFT, 15, 22)))
    add_exam(root, "sub-01", "ses-1", Tumor(LEFT, 15, 22), sequences=("t1c", "flair"), seed=1)
    write_text_table(
        root / "bids/participants.tsv", "participant_id os_days os_event", "sub-01 400 1", f"{HOSTILE} 1 1"
    )
    write_text_table(
        root / "out/review.tsv", "participant_id session_id review note", f"sub-01 ses-1 accepted '{HOSTILE}"
    )
    run(*arguments(root))
    run(*arguments(root, "group"))
    return root


def test_the_subject_page(root, page):
    assert (root / "out/sub-01.html").stat().st_size < 3 * 1.5e6
    page.goto((root / "out/sub-01.html").as_uri())
    outcome = "By diameters and by volume: progression on day 180 (ses-3); best response SD (PR was not confirmed)."
    assert page.inner_text(".headline") == outcome
    for part in (".visits", ".key svg"):
        box = page.locator(part).first.bounding_box()
        assert box["y"] + box["height"] < page.viewport_size["height"]
    assert page.locator(".chart .label").all_text_contents() == ["baseline", "PR", "PD"] * 2
    assert page.locator(".review input").first.input_value() == f"'{HOSTILE}"
    assert "target" in page.inner_text("#ses-3 .lesions") and "same" not in page.inner_text("#ses-3 .lesions")
    overlay = page.locator(".overlay image").first
    assert overlay.is_visible()
    page.uncheck("#overlays")
    assert not overlay.is_visible()


def test_the_pages_viewer_switches_visits_and_sequences_at_one_place(root, page):
    """The heads lie up to 25 mm and 10 degrees apart, and the tumor is at one place in the brain."""
    page.goto((root / "out/sub-01.html").as_uri())
    page.dblclick("#ses-1 .open-viewer")
    centers = []
    for visit, sequence, title in ((0, "reference", "T1"), (2, "reference", "T1"), (0, "flair", "FLAIR")):
        page.check(f"[name=visit][value='{visit}']")
        page.check(f"[name=sequence][value={sequence}]")
        page.locator("output", has_text=re.compile(f"ses-{visit + 1}.*{title}$")).wait_for()
        pixels = screen_of(page, ".pane")
        centers.append(np.argwhere(np.abs(pixels - [230, 159, 0]).sum(axis=-1) < 40).mean(axis=0))
        assert (np.ptp(pixels, axis=-1) == 0)[pixels[..., 0] > 40].mean() > 0.7  # the scan is there, in gray
    assert page.locator("canvas").count() == 2
    assert np.ptp(centers, axis=0).max() < 8
    assert centers[0][1] > pixels.shape[1] / 2  # a left tumor, on the right of the screen


def test_a_course_with_a_second_surgery_a_failure_and_a_new_lesion_elsewhere(tmp_path, page):
    lower = Tumor((27, -30, -5), 11, 15)
    large, small = Tumor(LEFT, 15, 22), Tumor(LEFT, 11, 18)
    courses = [
        (100, large),
        (130, small, lower),
        (132, small),
        (134, large),
        (136, large, Tumor((27, -30, -5), 15, 18)),
        (300, small),
    ]
    add_series(tmp_path, "sub-01", *courses)
    rows = [f"ses-{number} {visit[0]} {'postop' if number == 6 else 'n/a'}" for number, visit in enumerate(courses, 1)]
    rows[4] = "ses-5 200 n/a"
    write_text_table(tmp_path / "bids/sub-01/sub-01_sessions.tsv", "session_id day timepoint", *rows)
    write_text_table(tmp_path / "bids/participants.tsv", "participant_id surgery_day rt_end_day", "sub-01 0 70")
    write_text_table(
        tmp_path / "out/review.tsv", "participant_id session_id review note", f"sub-01 ses-4 rejected {'x' * 300}end"
    )
    next(tmp_path.glob("bids/sub-01/ses-3/anat/*.nii.gz")).write_bytes(b"broken")
    assert main(list(map(str, arguments(tmp_path)))) == 1
    page.goto((tmp_path / "out/sub-01.html").as_uri())

    final = read_tsv(next(tmp_path.glob("out/sub-01/*response*.tsv")))[1]
    assert (final["rano_2d"], final["new_lesions"]) == ("preliminary PD", "2")
    assert "on day 130 (ses-2)" in page.inner_text(".headline")
    assert "backdated; preliminary PD on the day" in page.inner_text(".visits")
    assert "lesion 2" in page.locator(".key figcaption").first.inner_text()
    captions = page.locator(".strip", has_text="Lesion 2").locator("figcaption").all_inner_texts()
    assert "day 130" in captions[1] and "new since baseline" in captions[1] and "rejected" in captions[2]

    chart = page.locator(".chart").first
    assert (chart.locator(".point").count(), chart.locator("polyline").count()) == (4, 2)
    assert chart.locator(".event").all_text_contents().count("surgery") == 2
    assert page.locator(".visits .left-out td[colspan]").all_inner_texts() == ["failed", "rejected"]
    boxes = [text.bounding_box() for text in chart.locator(".label, .event, .gap").all()]
    for a, b in combinations(boxes, 2):
        assert any(
            min(a[at] + a[size], b[at] + b[size]) - max(a[at], b[at]) < 3
            for at, size in (("x", "width"), ("y", "height"))
        )

    page.emulate_media(media="print")
    page.set_viewport_size({"width": 720, "height": 1000})
    assert page.evaluate("document.documentElement.scrollWidth") <= 720
    assert page.inner_text("#ses-4 .review").strip().endswith("end")
    assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(format="A4"))) <= 5


def test_one_scan_gets_no_chart(tmp_path, page):
    add_exam(tmp_path, "sub-01", "n/a")
    run(*arguments(tmp_path))
    page.goto((tmp_path / "out/sub-01.html").as_uri())
    assert page.inner_text(".headline").endswith("One scan gives no response call.")
    assert page.locator(".chart, .strip").count() == 0


def test_the_group_page_lists_searches_and_sorts_everyone(tmp_path, page):
    rows = [f"p{number} {visit} {60 * visit} 5 {number} 1" for number in range(100, 450) for visit in (0, 1)]
    table = write_text_table(tmp_path / "t.tsv", "participant_id session_id day enhancing_ml os_days os_event", *rows)
    run("respond", table, tmp_path / "out.tsv", "--cohort", tmp_path / "cohort")
    page.goto((tmp_path / "cohort/group.html").as_uri())
    names = page.locator("#patient-table tbody tr:visible td:first-child")
    assert names.count() == 350
    page.fill("#patients [type=search]", "P44 sd")
    assert names.all_inner_texts() == [f"p{number}" for number in range(440, 450)]
    for direction in ("ascending", "descending"):
        page.click("#patient-table th:text('Overall survival')")
        page.wait_for_selector(f"[aria-sort={direction}]")
    expect(names.first).to_have_text("p449")
    assert "10 of 350" in page.inner_text("#patients .search")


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
