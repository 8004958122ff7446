"""The review page, in Chromium. Where a click goes is read off the screen, and never asked of the page's script."""

import nibabel as nib
import numpy as np
import pytest
from browsing import save_marks, screen_of, watched_page
from helpers import read_tsv, run, snapshot
from nibabel.affines import apply_affine, from_matvec
from playwright.sync_api import expect
from scipy import ndimage
from scipy.spatial.transform import Rotation
from small_cohort import LEFT, arguments, phantom

from bidsapp.dataset.raw import write_description, write_exam, write_masks
from bidsapp.demo.phantom import Tumor
from bidsapp.imaging.image import Grid
from bidsapp.imaging.resample import resample, resample_labels

expect.set_options(timeout=90_000)
ENHANCING_RGB = (230, 159, 0)


def open_visit(page, server, subject="sub-01", session="ses-2"):
    page.goto(f"{server.address}#subject={subject}&session={session}")
    page.wait_for_selector(f"body[data-open='{subject} {session}']")


def voxels(root, session="ses-2", kind="tumor_dseg"):
    return np.asarray(nib.load(next(root.glob(f"out/sub-01/{session}/anat/*{kind}.nii.gz"))).dataobj)


def click(page, row, column):
    box = page.locator("#here").bounding_box()
    page.mouse.click(box["x"] + column + 0.5, box["y"] + row + 0.5)


def outline(page, pane="#here"):
    """Of the lesion on the patient's left."""
    pixels = screen_of(page, pane)
    return np.argwhere(np.abs(pixels[:, pixels.shape[1] // 2 :] - ENHANCING_RGB).sum(axis=-1) < 60)


def paint(page, label, row=0, column=0):
    """A dab of the brush near the middle of the picture."""
    page.keyboard.press("b")
    page.select_option("#paint", label)
    box = page.locator("#here").bounding_box()
    click(page, box["height"] / 2 + row, box["width"] / 2 + column)


def save(page):
    page.keyboard.press("Control+s")
    expect(page.locator("#status")).to_have_text("Saved.")


def test_removing_a_new_lesion_changes_the_call_and_can_be_undone(root, serve, page):
    before = voxels(root)
    open_visit(page, serve(root))
    assert "progression on day 90" in page.inner_text("#this-patient")
    assert "baseline, nadir" in page.inner_text("#there")
    # The two heads lay up to 25 mm apart.
    assert outline(page).mean(axis=0) == pytest.approx(outline(page, "#there").mean(axis=0), abs=7)

    page.click(".lesions tr:has-text('new since baseline')")
    pixels = screen_of(page, "#here")
    rim = ndimage.distance_transform_edt((pixels[..., 0] > 190) & (pixels[..., 0] - pixels[..., 2] > 25))
    rim[:, pixels.shape[1] // 2 :] = 0  # the lesion on the patient's right
    page.keyboard.press("f")
    page.select_option("#paint", "tumor 0")
    click(page, *np.unravel_index(rim.argmax(), rim.shape))
    page.keyboard.press("Control+z")
    expect(page.locator("#save")).to_be_disabled()
    page.keyboard.press("Control+y")
    save(page)

    parts, _ = ndimage.label(before == 3, np.ones((3, 3, 3)))
    smaller = parts == 1 + np.bincount(parts.ravel())[1:].argmin()
    assert np.array_equal(voxels(root), np.where(smaller, 0, before))
    assert "no progression up to day 90" in page.inner_text("#this-patient")
    (kept,) = root.glob("out/review/history/sub-01/*")
    assert np.array_equal(np.asarray(nib.load(kept).dataobj), before)
    shown = snapshot(root / "out/sub-01")
    assert run(*arguments(root), "--rano", "2010") == 0
    assert {name for name, content in snapshot(root / "out/sub-01").items() if content != shown[name]} <= {
        "sub-01_desc-subject_record.json"
    }

    page.select_option("#history", index=1)
    expect(page.locator("#save")).to_be_enabled()
    save(page)
    assert np.array_equal(voxels(root), before)
    assert "progression on day 90" in page.inner_text("#this-patient")


@pytest.mark.parametrize("plane", ["axial", "coronal"])
def test_an_edit_on_an_oblique_thick_flipped_scan_lands_on_its_voxels(tmp_path, serve, page, plane):
    made = phantom(Tumor(LEFT, 12, 20))
    # Its first axis runs down in 5 mm steps, its second to the left, and its third backward.
    axes = Rotation.from_euler("xz", [17, -12], degrees=True).as_matrix() @ np.array(
        [[0, -2, 0], [0, 0, -2], [-5, 0, 0]]
    )
    shape = np.array([36, 100, 116])
    grid = Grid(tuple(shape), from_matvec(axes, made.brain.grid.center_mm - axes @ (shape - 1) / 2))
    head, brain, labels = (
        resample(made.images["t1c"], grid),
        resample_labels(made.brain, grid),
        resample_labels(made.labels, grid),
    )
    # Marks that only the image has: a line through all the slices that the viewer may open on.
    k, i, j = np.rint(apply_affine(np.linalg.inv(grid.affine), (30, 0, 10))).astype(int)
    marked = np.zeros(grid.shape, bool)
    marked[np.s_[:, i, j] if plane == "axial" else np.s_[k, i, :]] = True
    marked &= brain.data
    head = head.with_data(
        np.where(marked, 50, head.data.clip(max=np.median(head.data[brain.data])) / np.median(head.data[brain.data]))
    )
    write_description(tmp_path / "bids", "simulated")
    write_exam(tmp_path / "bids", "sub-01", "ses-1", {"t1c": head.with_data(head.data.astype(np.float32) * 100)})
    write_masks(tmp_path / "masks", "sub-01", "ses-1", {"brain": brain, "tumor": labels})
    assert run(*arguments(tmp_path), "--mask-labels", "gliometry") == 0
    path = next(tmp_path.glob("out/sub-01/ses-1/anat/*tumor_dseg.nii.gz"))
    affine = nib.load(path).affine

    open_visit(page, serve(tmp_path), session="ses-1")
    page.check(f"#view-bar label:text-is('{plane}') input")
    for key in ("ArrowUp", "+", " "):
        page.keyboard.press(key)
    page.wait_for_timeout(500)
    white = screen_of(page, "#here").min(axis=-1) > 170
    spots, _ = ndimage.label(ndimage.binary_opening(white, np.ones((3, 3))))  # letters are thinner
    assert spots.max() == 1
    row, column = ndimage.center_of_mass(spots)
    assert column < white.shape[1] / 2  # the patient's right
    page.keyboard.press("b")
    page.fill("#radius", "12")
    page.select_option("#limit", "above")
    page.fill("#level", "250")
    page.select_option("#paint", "tumor 4")
    click(page, row + 12, column + 12)
    save(page)
    changed = voxels(tmp_path, "ses-1") != labels.data
    assert changed.sum() == 1 and marked[changed].all()

    page.select_option("#limit", "")
    page.fill("#radius", "0.5")
    page.select_option("#paint", "tumor 2")
    click(page, row, column)
    save(page)
    assert np.array_equal(voxels(tmp_path, "ses-1"), np.where(changed, 2, labels.data))
    assert np.array_equal(nib.load(path).affine, affine)
    if plane == "axial":
        ends_mm = read_tsv(next(tmp_path.glob("out/sub-01/*lesions*.tsv")))[0]["long_ends_mm"].strip("()").split()[:3]
        measured_slice = round(apply_affine(np.linalg.inv(affine), np.array(ends_mm, float))[0])
        assert np.argwhere(changed)[0, 0] == measured_slice - 1  # one slice above the lesion's


def test_two_tabs_never_overwrite_each_other(root, serve, page):
    before, server = voxels(root), serve(root)
    with watched_page(page.context) as other:
        open_visit(page, server)
        open_visit(other, server)
        paint(other, "tumor 4", row=40)
        page.bring_to_front()
        paint(page, "tumor 4", row=80)
        save(page)
        first = voxels(root)
        other.bring_to_front()
        other.keyboard.press("Control+s")
        expect(other.locator("#question")).to_contain_text("Nothing was overwritten")
        assert np.array_equal(voxels(root), first)
        other.click("text=put mine on top")
        expect(other.locator("#status")).to_contain_text("corrections are back")
        save(other)
        assert (voxels(root) == 4)[first == 4].all() and (voxels(root) == 4).sum() > (first == 4).sum() > 0
        assert np.array_equal(voxels(root)[voxels(root) != 4], before[voxels(root) != 4])

        page.fill(".review input", "from the first tab")
        page.keyboard.press("Enter")
        expect(page.locator("#work-list [aria-current]")).to_contain_text("from the first tab")
        other.fill(".review input", "from the second")
        expect(other.locator(".review .problem")).to_contain_text("from the first tab")
        page.keyboard.press("a")  # this tab has not seen the other's correction
        expect(page.locator(".review .problem")).to_contain_text("changed elsewhere")
        other.select_option(".review select", "accepted")
        expect(other.locator("#work-list [aria-current]")).to_contain_text("accepted")
    assert read_tsv(root / "out/review/marks.tsv")[-1]["review"] == "accepted"
    assert read_tsv(root / "out/review/marks.tsv")[0]["note"] == "from the first tab"


def test_a_stroke_during_a_save_is_saved_before_the_visit_is_accepted(root, serve, page):
    open_visit(page, serve(root))
    paint(page, "tumor 4", row=40)
    page.keyboard.press("Control+s")
    paint(page, "tumor 4", row=80)
    page.keyboard.press("a")
    expect(page.locator("#progress")).to_have_text("1 of 3 reviewed")
    assert ndimage.label(voxels(root) == 4)[1] == 2


def test_unsaved_work_is_guarded_and_outlasts_the_server(root, serve, page):
    before, server = voxels(root, kind="brain_mask"), serve(root)
    open_visit(page, server)
    paint(page, "brain 0", row=60)
    page.click("#work-list >> text=sub-02")
    page.click("#question >> text=Stay")
    server.stop()
    page.keyboard.press("Control+s")
    expect(page.locator("#status")).to_contain_text("Not saved: The review server does not answer")

    asked = []
    page.on("dialog", lambda dialog: (asked.append(dialog.type), dialog.accept()))
    again = serve(root, server.port)
    assert again.address != server.address
    open_visit(page, again)
    assert asked == ["beforeunload"]
    expect(page.locator("#status")).to_contain_text("corrections are back")
    save(page)
    assert 0 < before.sum() - voxels(root, kind="brain_mask").sum() < 10
    page.reload()
    page.wait_for_selector("body[data-open]")
    expect(page.locator("#save")).to_be_disabled()


def test_an_acceptance_does_not_pass_on_to_masks_that_nobody_saw(root, serve, page):
    def reviews():
        assert run(*arguments(root), "--rano", "2010") == run(*arguments(root, "group"), "--rano", "2010") == 0
        rows = sorted(read_tsv(root / "out/group/qc.tsv"), key=lambda row: (row["participant_id"], row["session_id"]))
        return [row["review"] for row in rows]

    page.goto((root / "out/sub-02.html").as_uri())
    page.select_option(".review select", "accepted")
    save_marks(page, root / "out")
    server = serve(root)
    page.goto(f"{server.address}out/sub-01.html")
    for session in ("ses-1", "ses-2"):
        with page.expect_response("**/api/mark"):
            page.select_option(f"#{session} .review select", "accepted")
    assert reviews() == ["accepted"] * 3

    corrected = root.glob("out/sub-01/ses-1/anat/*tumor_dseg.nii.gz")
    supplied = [
        *root.glob("masks/sub-01/ses-2/anat/*tumor_dseg.nii.gz"),
        *root.glob("masks/sub-02/*/anat/*dseg.nii.gz"),
    ]
    originals = {path: path.read_bytes() for path in supplied}
    for path in (*corrected, *supplied):
        mask = nib.load(path)
        labels = np.asarray(mask.dataobj).copy()
        labels[tuple(np.argwhere(labels == 2)[0])] = 0
        nib.save(nib.Nifti1Image(labels, mask.affine), path)
    assert reviews() == ["accepted", "n/a", "n/a"]
    assert "1 exam passed" in (root / "out/group/methods.md").read_text()
    assert "accepted ones in 2 sessions" in (root / "out/group.html").read_text()
    page.select_option("#ses-2 .review select", "accepted")  # on the page that still shows the earlier mask
    expect(page.locator("#ses-2 .review .problem")).to_contain_text("The mask was changed")
    page.goto((root / "out/sub-02.html").as_uri())
    assert page.input_value(".review select") == ""

    for path, content in originals.items():
        path.write_bytes(content)
    assert reviews() == ["accepted"] * 3


def test_marks_over_two_sittings_on_all_three_kinds_of_page(root, serve, page):
    def marks():
        rows = read_tsv(root / "out/group/qc.tsv")
        return {(row["participant_id"], row["session_id"]): (row["review"], row["review_note"]) for row in rows}

    page.goto((root / "out/sub-02.html").as_uri())
    page.fill(".review input", "from a file")
    save_marks(page, root / "out")

    server = serve(root)
    open_visit(page, server, session="ses-1")
    expect(page.locator("#work-list")).to_contain_text("from a file")
    page.select_option("#order", "patient")
    page.keyboard.press("a")
    expect(page.locator("h1")).to_have_text("sub-01 ses-2")
    page.keyboard.press("r")  # while it is still opening
    page.keyboard.type("=<b>motion, and a pan\n")
    expect(page.locator("#this-patient")).not_to_contain_text("progression")
    expect(page.locator("#work-list [aria-current]")).to_contain_text("rejected, '=<b>motion, and a pan")
    expect(page.locator("#progress")).to_have_text("2 of 3 reviewed")
    page.fill("#search", "motion")
    assert page.locator("#work-list button:visible").count() == 1
    server.stop()

    server = serve(root)
    page.goto(f"{server.address}out/group.html")  # made before any of those marks
    row = page.locator("#session-table tr", has_text="sub-01 ses-2")
    expect(row.locator("select")).to_have_value("rejected")
    with page.expect_response("**/api/mark"):
        row.locator("select").select_option("")
    page.goto(f"{server.address}out/sub-02.html")
    expect(page.locator(".review input")).to_have_value("from a file")
    with page.expect_response("**/api/mark"):
        page.select_option(".review select", "accepted")
    page.click("text=Review and correct")
    page.wait_for_selector("body[data-open='sub-01 ses-2']")  # the only one that is not reviewed
    page.click("#run-group")
    expect(page.locator("#status")).to_have_text("The group page and tables are up to date.")
    assert marks() == {
        ("sub-01", "ses-1"): ("accepted", "n/a"),
        ("sub-01", "ses-2"): ("n/a", "'=<b>motion, and a pan"),
        ("sub-02", "ses-1"): ("accepted", "from a file"),
    }
    page.goto((root / "out/sub-02.html").as_uri())
    assert page.input_value(".review select") == "accepted"
