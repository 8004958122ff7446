"""Whatever changed, and in whatever order the commands ran, tables and pages equal a fresh run's."""

import os
import random
import shutil

import nibabel as nib
import numpy as np
import pytest
from helpers import read_tsv, run, snapshot, write_text_table
from small_cohort import LEFT, RIGHT, add_exam, add_series, arguments

from bidsapp.dataset.raw import write_clinical
from bidsapp.demo.phantom import Tumor
from bidsapp.workflows import exam as exam_module

SIZES = [[Tumor(LEFT, 15, 22)], [Tumor(LEFT, 9, 17)], [Tumor(LEFT, 15, 22), Tumor(RIGHT, 12)]]


def mask_path(folder, session):
    return folder / f"sub-01/{session}/anat/sub-01_{session}_desc-tumor_dseg.nii.gz"


def edit(path, change=lambda data: np.where(data == 3, 2, data), *, to=None, affine=None):
    mask = nib.load(path)
    data = change(np.asarray(mask.dataobj)).astype(np.uint8)
    nib.Nifti1Image(data, mask.affine if affine is None else affine, mask.header).to_filename(to or path)


def table(root, name):
    return read_tsv(root / f"out/sub-01/sub-01_desc-{name}_measures.tsv")


def column(rows, name):
    return [row[name] for row in rows]


def results(out):
    """The tables, figures and pages."""
    return {
        name: content
        for name, content in snapshot(out).items()
        if name.endswith((".tsv", ".html", ".svg")) and not name.startswith("review")
    }


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    root = tmp_path_factory.mktemp("a secret place")
    add_series(root, "sub-01", (0, *SIZES[0]), (90, *SIZES[1]), (180, *SIZES[0]))
    assert run(*arguments(root)) == run(*arguments(root, "group")) == 0
    return root


@pytest.fixture
def root(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "a secret place")


class Study:
    """A data set that a researcher keeps changing."""

    def __init__(self, root, seed):
        self.root, self.rng, self.options = root, random.Random(seed), []
        self.days, self.facts, self.edits, self.saves = {"ses-1": 0, "ses-2": 90, "ses-3": 180}, {}, {}, 0
        self.needs_participant = False

    def write_tables(self):
        write_clinical(self.root / "bids", "sub-01", [{"session_id": n, "day": d} for n, d in self.days.items()])
        write_clinical(self.root / "bids", None, [{"participant_id": "sub-01", **self.facts}])

    def reorder(self):
        self.days = dict(zip(self.days, self.rng.sample(range(0, 600, 30), len(self.days))))

    def give_facts(self):
        self.facts = self.rng.choice([{"rt_end_day": 20}, {"surgery_day": 45}, {"os_days": 700, "os_event": 1}, {}])

    def add_session(self):
        name = f"ses-{len(list(self.root.glob('out/sub-01/ses-*'))) + len(self.days) + 1}"
        add_exam(self.root, "sub-01", name, *self.rng.choice(SIZES), seed=self.rng.randrange(99))
        self.days[name], self.needs_participant = 615, True

    def remove_session(self):
        if len(self.days) > 2:
            name = self.rng.choice(sorted(self.days))
            for folder in ("bids", "masks"):
                shutil.rmtree(self.root / folder / "sub-01" / name)
            del self.days[name]

    def edit_mask(self):
        name = self.rng.choice([name for name in self.days if mask_path(self.root / "out", name).exists()])
        edit(
            mask_path(self.root / "out", name),
            lambda data: np.where(np.arange(data.shape[2]) % 3, data, data.clip(0, 2)),
        )
        self.edits[name] = mask_path(self.root / "out", name).read_bytes()

    def supply_another_mask(self):
        if name := next((name for name in self.days if name not in self.edits), None):
            edit(mask_path(self.root / "masks", name), lambda data: np.where(data == 1, 3, data))
            self.needs_participant = True

    def mark(self):
        self.saves += 1
        review = self.rng.choice(["rejected", "rejected", "accepted", "not_reviewed"])
        row = f"sub-01 {self.rng.choice(sorted(self.days))} {review} 2025-01-{self.saves:02d}T00:00:00Z"
        write_text_table(self.root / f"out/review_{self.saves}.tsv", "participant_id session_id review time", row)

    def change_options(self):
        self.options = self.rng.choice([["--rano", "2010"], ["--reference", self.root / "masks"], []])

    def run(self, level, out="out"):
        assert run(*arguments(self.root, level, out), *self.options) == 0
        self.needs_participant &= level != "participant"

    def fresh_results(self):
        """From the inputs, the review files and the edited masks alone."""
        fresh = self.root / "fresh"
        fresh.mkdir()
        for path in self.root.glob("out/review_*"):
            shutil.copy(path, fresh)
        for name in self.edits.keys() & self.days:
            # A supplied mask that differs from an edit that no run has seen would be refused.
            mask_path(self.root / "masks", name).rename(self.root / f"{name}.nii.gz")
            mask_path(fresh, name).parent.mkdir(parents=True)
            mask_path(fresh, name).write_bytes(self.edits[name])
        self.run("participant", "fresh")
        for name in self.edits.keys() & self.days:
            (self.root / f"{name}.nii.gz").rename(mask_path(self.root / "masks", name))
        self.run("group", "fresh")
        return results(fresh)


@pytest.mark.parametrize("seed", range(int(os.environ.get("GLIOMETRY_TEST_SEEDS", 3))))
def test_random_changes_end_as_a_fresh_run_does(root, seed):
    study = Study(root, seed)
    changes = [study.reorder, study.give_facts, study.add_session, study.remove_session, study.edit_mask]
    changes += [study.supply_another_mask, study.mark, study.mark, study.change_options]
    for change in study.rng.sample(changes, 7):
        change()
        study.write_tables()
        if level := study.rng.choice(["participant", "group", "group", None]):
            study.run(level)
    if study.needs_participant:
        study.run("participant")
    study.run("group")
    found, fresh = results(root / "out"), study.fresh_results()
    assert [name for name in found.keys() | fresh.keys() if found.get(name) != fresh.get(name)] == []


def test_dates_that_reorder_the_sessions_make_no_lesion_new(root):
    write_text_table(root / "bids/sub-01/sub-01_sessions.tsv", "session_id day", "1 100", "2 200", "3 0")
    assert run(*arguments(root, "group")) == 0
    assert column(read_tsv(root / "out/group/response.tsv"), "rano_2d") == ["baseline", "SD", "PR"]
    assert column(table(root, "lesions"), "change") == ["first", "same", "same"]
    assert not list(root.glob("out/sub-01/ses-2/anat/*to-ses1*"))


def test_tables_without_their_masks_follow_new_dates_too(root):
    for folder in root.glob("out/sub-01/ses-*"):
        shutil.rmtree(folder)
    write_text_table(root / "bids/sub-01/sub-01_sessions.tsv", "session_id day", "1 100", "2 200", "3 0")
    assert run(*arguments(root, "group")) == 0
    assert column(read_tsv(root / "out/group/response.tsv"), "rano_2d") == ["baseline", "SD", "PR"]


def test_a_removed_session_and_an_old_reference_leave_no_trace(root):
    assert run(*arguments(root, "group"), "--reference", root / "masks") == 0
    shutil.rmtree(root / "bids/sub-01/ses-3")
    assert run(root / "bids", root / "out", "group") == 0
    assert [read_tsv(root / "out/group/survival.tsv")[0][name] for name in ("pfs_days", "pfs_event")] == ["90", "0"]
    assert not list(root.glob("out/group/reference.*")) and "ses-3</a>" not in (root / "out/sub-01.html").read_text()


def test_a_mended_date_brings_its_subject_back_and_no_path_or_date_leaks(root):
    add_exam(root, "sub-02", "ses-1")
    next(root.glob("bids/sub-02/ses-1/anat/*")).write_text("damaged")
    path = root / "bids/sub-01/sub-01_sessions.tsv"
    good = path.read_text()
    write_text_table(path, "session_id acq_time", "1 31/31/2019")
    assert run(*arguments(root)) == run(*arguments(root, "group")) == 1
    reasons = column(read_tsv(root / "out/group/excluded.tsv"), "reason")
    assert reasons[0].startswith("BIDS_DIR/sub-01/sub-01_sessions.tsv, line 2: acq_time has a value that the log shows")
    shared = b"".join(snapshot(root / "out").values())
    assert b"secret" not in shared and b"31/2019" not in shared and not (root / "out/sub-01.html").exists()
    path.write_text(good)
    assert run(*arguments(root, "group")) == 0
    assert column(table(root, "response"), "rano_2d") == ["baseline", "PR", "PD"]


def test_a_rejected_first_session_is_not_the_target(root):
    scan = nib.load(path := next(root.glob("bids/sub-01/ses-1/anat/*T1w.nii.gz")))
    nib.Nifti1Image(np.random.default_rng(0).random(scan.shape, np.float32), scan.affine).to_filename(path)
    write_text_table(root / "out/review.tsv", "participant_id session_id review", "01 1 rejected")
    assert run(*arguments(root), "--mask-labels", "gliometry") == 0
    assert column(table(root, "burden"), "lesions_tracked")[1:] == ["true", "true"]
    assert column(table(root, "lesions"), "change") == ["n/a", "first", "same"]


def test_a_changed_image_is_not_passed_off_by_the_group_level_and_its_warning_outlasts_a_failure(root):
    edit(mask_path(root / "out", "ses-2"))
    assert run(*arguments(root)) == 0
    scan = nib.load(path := next(root.glob("bids/sub-01/ses-2/anat/*T1w.nii.gz")))
    changed = nib.Nifti1Image(scan.get_fdata() * 2, scan.affine)
    changed.to_filename(path)
    assert run(*arguments(root, "group")) == 1
    assert "an image has changed" in table(root, "burden")[1]["reason"]
    path.write_text("damaged")
    assert run(*arguments(root)) == 1
    changed.to_filename(path)
    assert run(*arguments(root)) == 0
    assert "has changed since it was drawn" in table(root, "qc")[1]["warnings"]


def test_an_edit_is_measured_and_drawn_even_when_the_images_are_gone(root):
    for image in root.glob("bids/sub-01/*/anat/*"):
        image.unlink()
    edit(mask_path(root / "out", "ses-2"))
    assert run(*arguments(root, "group")) == 0
    assert (
        column(table(root, "response"), "rano_volume")[1] == "CR"
        and "call-CR" in (root / "out/sub-01.html").read_text()
    )


def test_a_new_time_point_redraws_a_networks_mask_at_either_level(tmp_path):
    add_exam(tmp_path, "sub-01", "ses-1", Tumor(LEFT, cavity_mm=15, edema_mm=20))
    assert run(tmp_path / "bids", tmp_path / "out", "participant") == 0
    write_text_table(tmp_path / "bids/sub-01/sub-01_sessions.tsv", "session_id timepoint", "1 preop")
    for out, level in (("out", "group"), ("fresh", "participant"), ("fresh", "group")):
        assert run(tmp_path / "bids", tmp_path / out, level) == 0
    assert table(tmp_path, "burden")[0]["phase"] == "before"
    assert results(tmp_path / "out") == results(tmp_path / "fresh")


def test_a_mask_saved_during_a_run_is_kept(root, monkeypatch):
    path, segment, saved = mask_path(root / "out", "ses-2"), exam_module.segment, []

    def while_someone_saves(*given):
        if not saved:
            edit(path)
            saved.append(path.read_bytes())
        return segment(*given)

    monkeypatch.setattr(exam_module, "segment", while_someone_saves)
    next(root.glob("out/sub-01/ses-2/anat/*panels*")).unlink()
    assert run(*arguments(root)) == 0
    assert [path.read_bytes()] == saved and table(root, "burden")[1]["mask_origin"] == "edited"


def test_an_edit_under_another_name_is_never_ignored(root):
    path = mask_path(root / "out", "ses-2")
    edit(path, to=path.with_suffix(""))
    assert run(*arguments(root, "group")) == 1
    assert "dseg.nii is an edit, but only" in table(root, "burden")[1]["reason"]
    path.with_suffix("").rename(path.with_name(path.name.replace("dseg.nii.gz", "dseg_mine.nii")))
    assert run(*arguments(root, "group")) == 0
    assert "dseg_mine.nii lies beside the masks" in table(root, "qc")[1]["warnings"]


def test_a_renamed_session_takes_its_masks_along(root):
    edit(mask_path(root / "out", "ses-2"))
    edited = mask_path(root / "out", "ses-2").read_bytes()
    image = next(root.glob("bids/sub-01/ses-2/anat/*T1w.nii.gz"))
    os.renames(image, str(image).replace("ses-2", "ses-02b"))
    write_text_table(root / "bids/sub-01/sub-01_sessions.tsv", "session_id day", "1 0", "02b 90", "3 180")
    assert run(root / "bids", root / "out", "participant") == 0
    assert mask_path(root / "out", "ses-02b").read_bytes() == edited
    assert column(table(root, "response"), "rano_volume") == ["baseline", "CR", "PD"]


def test_a_rerun_without_derivatives_keeps_a_persons_masks(root):
    before = results(root / "out")
    assert run(root / "bids", root / "out", "participant") == 0
    assert results(root / "out") == before and set(column(table(root, "burden"), "mask_origin")) == {"supplied"}


@pytest.mark.parametrize(
    ("folder", "change", "cause"),
    [
        ("masks", {"change": lambda data: np.roll(data, -9, 0)}, "outside the brain mask"),
        ("out", {"change": lambda data: np.roll(data, -9, 0)}, "outside the brain mask"),
        ("out", {"affine": np.eye(4)}, "saved without its header"),
    ],
)
def test_a_mask_that_is_out_of_place_fails_its_session(root, folder, change, cause):
    edit(mask_path(root / folder, "ses-3"), **change)
    assert run(*arguments(root), "--mask-labels", "gliometry") == 1
    assert cause in table(root, "burden")[2]["reason"] and table(root, "response")[2]["rano_2d"] == "n/a"


def test_an_enhancing_label_that_is_not_bright_is_doubted(root):
    edit(mask_path(root / "out", "ses-3"), lambda data: data[::-1])
    assert run(*arguments(root)) == 0
    assert float(table(root, "qc")[2]["doubt"]) >= 1 and "label is not bright" in table(root, "qc")[2]["warnings"]


def test_what_a_scheme_lacks_is_unknown_and_gives_no_class_1(tmp_path):
    add_exam(tmp_path, "sub-01", "ses-postop")
    edit(mask_path(tmp_path / "masks", "ses-postop"), lambda data: data * 0)
    assert run(*arguments(tmp_path), "--mask-labels", "1=enhancing") == 0
    (burden,), (response,) = table(tmp_path, "burden"), table(tmp_path, "response")
    assert [burden[name] for name in ("enhancing_ml", "flair_ml", "nonenhancing_ml")] == ["0", "n/a", "n/a"]
    assert response["resection_class"] == "1 or 2A"
    assert '"SuppliedLabels": "1=enhancing"' in next(tmp_path.glob("out/sub-01/*/anat/*dseg.json")).read_text()


def test_a_supplied_mask_is_measured_without_contrast(tmp_path):
    for session, radius_mm in (("ses-1", 18), ("ses-2", 24)):
        made = add_exam(tmp_path, "sub-01", session, Tumor(LEFT, edema_mm=radius_mm), sequences=["flair"])
    assert run(*arguments(tmp_path), "--mask-labels", "2=flair") == 0
    burden = table(tmp_path, "burden")[1]
    assert float(burden["whole_ml"]) == pytest.approx((made.labels.data > 0).sum() * 2.5**3 / 1000, abs=1e-3)
    assert (burden["enhancing_ml"], burden["spd_mm2"]) == ("n/a", "n/a") and 40 < float(burden["flair_long_mm"]) < 65
    assert column(table(tmp_path, "response"), "rano_volume") == ["baseline", "PD"]


def test_a_dry_run_shows_what_was_understood_and_writes_nothing(root, capsys):
    add_exam(root, "sub-02", "ses-1", sequences=["t1c", "flair"])
    flair = next(root.glob("bids/sub-02/ses-1/anat/*FLAIR*"))
    flair.write_bytes(flair.read_bytes()[:20_000])  # its voxels are cut short
    shutil.copy(flair, flair.with_name("sub-02_ses-1_SWI.nii.gz"))
    (root / "bids/participants.csv").write_text("participant_id,RT end,Site\n01,80,x\n")
    assert run(*arguments(root, out="new"), "--dry-run", "--mask-labels", "brats2023") == 0
    text = capsys.readouterr().out
    for expected in (
        "FLAIR: sub-02_ses-1_FLAIR.nii.gz (2.5 x 2.5 x 2.5 mm)",
        "passed over sub-02_ses-1_SWI.nii.gz",
        "baseline ses-2, the first scan after radiotherapy",
        "'RT end' as rt_end_day; other columns: Site",
        "labels: 1=necrosis,2=flair,3=enhancing, by brats2023",
    ):
        assert expected in text
    assert not (root / "new").exists()
