"""`import gliometry` gives what the commands give."""

import subprocess
import sys

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from helpers import RUN, read_tsv, run
from small_cohort import add_exam

import gliometry
from bidsapp.tables.write import format_cell

SCRIPT = """
import sys
import gliometry, nibabel
with open("ran.txt", "a") as stream:
    stream.write("once")
exam = gliometry.segment(t1c=nibabel.load(sys.argv[1]), t2=sys.argv[2], timepoint="preop")
exam.tumor.to_filename("tumor.nii.gz")
exam.brain.to_filename("brain.nii.gz")
"""


def as_written(frame):
    cells = frame.astype(object).where(frame.notna(), None)
    return [{name: format_cell(value) for name, value in row.items()} for row in cells.to_dict("records")]


def test_a_script_without_a_main_guard_prints_nothing_and_gets_the_commands_masks_and_tables(tmp_path):
    add_exam(tmp_path, "sub-01", "ses-preop", sequences=["t1c", "t2"], seed=1)
    images = [next(tmp_path.glob(f"bids/sub-01/*/anat/*{name}*")) for name in ("T1w", "T2w")]
    (tmp_path / "script.py").write_text(f"import sys; sys.path.insert(0, {str(RUN.parent)!r})" + SCRIPT)
    result = subprocess.run([sys.executable, "script.py", *images], cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    assert (tmp_path / "ran.txt").read_text() == "once"

    assert run(tmp_path / "bids", tmp_path / "out", "participant") == 0
    for kind in ("brain", "tumor"):
        ours, theirs = nib.load(tmp_path / f"{kind}.nii.gz"), nib.load(next(tmp_path.glob(f"out/*/*/anat/*{kind}*.gz")))
        assert np.array_equal(ours.dataobj, theirs.dataobj) and np.array_equal(ours.affine, theirs.affine)
    found = gliometry.measure(nib.load(tmp_path / "tumor.nii.gz"))
    (burden,) = read_tsv(tmp_path / "out/sub-01/sub-01_desc-burden_measures.tsv")
    assert {name: format_cell(value) for name, value in found.volumes.items()}.items() <= burden.items()
    assert found.volumes["enhancing_ml"] > 3 and found.volumes["whole_ml"] is None  # there is no FLAIR
    lesions = found.lesions.assign(session_id="ses-preop")
    assert as_written(lesions) == read_tsv(tmp_path / "out/sub-01/sub-01_desc-lesions_measures.tsv")


def test_respond_gives_the_commands_tables_from_a_frame_or_a_file(tmp_path):
    visits = pd.DataFrame(
        {
            "participant_id": ["b", "a", "a", "a", "b"],
            "session_id": [2, 1, 2, 3, 1],
            "Scan date": pd.to_datetime(["2020-06-01", "2020-01-01", "2020-04-01", "2020-07-01", "2020-01-01"]),
            "enhancing_ml": [1.125, 200.0, 3.0, np.nan, 0.0],
            "Status": [None, None, "stable", "worse", None],
        },
        index=[9, 8, 7, 6, 5],
    )
    visits.round(1).to_csv(tmp_path / "visits.csv", index=False)
    words = ["--cohort", tmp_path / "cohort", "--column", "clinical_status=Status"]
    assert run("respond", tmp_path / "visits.csv", tmp_path / "out.tsv", *words) == 0
    for source in (visits.round(1), str(tmp_path / "visits.csv"), visits.round(1).set_index("participant_id")):
        result = gliometry.respond(source, columns={"clinical_status": "Status"})
        assert as_written(result.visits) == read_tsv(tmp_path / "out.tsv")
        assert as_written(result.patients) == read_tsv(tmp_path / "cohort/group/survival.tsv")
    calls = gliometry.respond(visits, columns={"clinical_status": "Status"}).visits["rano_volume"]
    assert calls.tolist() == ["PD", "baseline", "PR", "PD", "baseline"]


def cube(value, dtype=np.uint8):
    return nib.Nifti1Image(np.pad(np.full((10, 10, 10), value, dtype), 5), np.diag([2, 1, 1, 1]))


def test_labels_are_stated_or_refused():
    assert gliometry.measure(cube(3, np.float64)).volumes["enhancing_ml"] == 2
    assert gliometry.measure(cube(4), labels="brats2021").volumes["enhancing_ml"] == 2
    assert gliometry.measure(cube(1), labels={1: "enhancing"}).volumes["nonenhancing_ml"] is None
    assert gliometry.measure(cube(0)).lesions.empty
    for value in (1, 2, 4):
        with pytest.raises(gliometry.InputError, match="pass labels="):
            gliometry.measure(cube(value))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: gliometry.segment(t2=cube(1)), "needs at least t1c or flair"),
        (lambda: gliometry.segment(t1c=np.zeros((9, 9, 9))), "the t1c image must be a path, or a nibabel image"),
        (lambda: gliometry.segment(t1c=cube(1), timepoint="later"), "timepoint is 'later'"),
        (lambda: gliometry.segment(t1c="absent.nii.gz"), "absent.nii.gz: no such file"),
        (lambda: gliometry.respond(pd.DataFrame({"day": [0]})), "no column participant_id"),
        (lambda: gliometry.respond(pd.DataFrame(), rano="3"), "rano is '3'"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(gliometry.InputError, match=cause):
        call()
