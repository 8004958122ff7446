import gzip
import json
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
from helpers import read_tsv, snapshot
from plans import edit_plan, images_in, named, plan_of, save_plan
from simulated_dicom import PROTOCOLS, small_image, study_tags, write_series, write_study

from bidsapp.imaging.image import canonical
from bidsapp.imaging.nifti import read_image
from bidsapp.ingest import search, store


def anat(root, subject, session, ending):
    return root / f"bids/sub-{subject}/ses-{session}/anat/sub-{subject}_ses-{session}_{ending}.nii.gz"


def holds(path, date, sequence):
    """Whether the file has just the voxels and the place of the series that `write_study` made."""
    found, made = canonical(read_image(path)), small_image([int(date), PROTOCOLS[sequence]["SeriesNumber"]])
    return np.array_equal(found.data, made.data) and np.allclose(found.affine, made.affine, atol=1e-3)


def validator_errors(root):
    command = [Path(sys.executable).with_name("bids-validator-deno"), root, "--json"]
    issues = json.loads(subprocess.run(command, capture_output=True, text=True).stdout)["issues"]["issues"]
    return [issue for issue in issues if issue["severity"] == "error"]


@pytest.fixture
def source(tmp_path):
    write_study(tmp_path / "source/a/late", "4471102", "20210614")
    write_study(tmp_path / "source/a/early", "4471102", "20210301")
    write_study(tmp_path / "source/b", "0098231", "20191105", ["t1c", "flair"])
    return tmp_path / "source"


def test_a_heap_of_files_becomes_a_valid_data_set_without_identity(tmp_path, source, run_import):
    write_series(source / "ct", small_image(), study_tags("4471102", "20210228", Modality="CT"))
    write_series(source / "b", small_image(slices=3), study_tags("0098231", "20191105") | {"SeriesNumber": 1})
    heap = tmp_path / "heap/Simulated4471102"
    heap.mkdir(parents=True)
    for path in source.rglob("*.dcm"):
        shutil.copy(path, heap / path.stem)
        shutil.copy(path, heap / f"copy of {path.stem}")
    (heap / "autorun.inf").write_text("[autorun]")
    before = snapshot(heap)

    said = run_import(source="heap")

    assert snapshot(heap) == before
    assert "2 patients, 3 sessions, 10 images" in said
    assert "sub-001 ses-01 lacks t1, t2" in said
    assert "No surgery date or time point for 2 patients" in said
    assert sorted(row["reason"][:11] for row in plan_of(tmp_path) if row["sequence"] == "other") == [
        "a localizer",
        "not an MR i",
    ]
    assert all((tmp_path / "heap" / row["source"]).is_file() for row in plan_of(tmp_path))
    assert holds(anat(tmp_path, "001", "01", "FLAIR"), "20191105", "flair")
    assert holds(anat(tmp_path, "002", "01", "T1w"), "20210301", "t1")
    assert holds(anat(tmp_path, "002", "02", "ce-gad_T1w"), "20210614", "t1c")
    assert [row["day"] for row in read_tsv(tmp_path / "bids/sub-002/sub-002_sessions.tsv")] == ["0", "105"]
    assert validator_errors(tmp_path / "bids") == []
    files = snapshot(tmp_path / "bids")
    contents = [gzip.decompress(content) if name.endswith(".gz") else content for name, content in files.items()]
    shared = b" ".join([*contents, *(name.encode() for name in files), said[: said.index("Plan:")].encode()])
    for secret in ("4471102", "98231", "Infirmary", "19570412", "ACC77", "2021-0", "20210", "101500", "1.2.826."):
        assert secret.encode() not in shared


def test_a_dry_run_writes_only_the_plan_and_corrections_are_obeyed(tmp_path, source, run_import):
    run_import("--dry-run")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bids_plan.tsv", "source"]
    edit_plan(tmp_path, "a/late/t2", sequence="other")
    edit_plan(tmp_path, "b", participant_id="B7", note="checked")
    save_plan(tmp_path / "bids_plan.tsv", [row for row in plan_of(tmp_path) if row["source"] != "a/late/flair"][::-1])
    for _ in range(2):
        run_import()
        assert [name for name in images_in(tmp_path / "bids") if "002_ses-01" not in name] == [
            "sub-002_ses-02_T1w",
            "sub-002_ses-02_ce-gad_T1w",
            "sub-B7_ses-01_FLAIR",
            "sub-B7_ses-01_ce-gad_T1w",
        ]


def test_swapping_two_rows_after_an_import_equals_a_fresh_one(tmp_path, source, run_import):
    run_import()
    edit_plan(tmp_path, "a/late/t1", sequence="t1c")
    edit_plan(tmp_path, "a/late/t1c", sequence="T1w")
    edit_plan(tmp_path, "b", sequence="other")
    run_import()
    assert holds(anat(tmp_path, "002", "02", "T1w"), "20210614", "t1c")
    changed = snapshot(tmp_path / "bids")
    shutil.rmtree(tmp_path / "bids")
    run_import()
    assert snapshot(tmp_path / "bids") == changed


def test_later_scans_from_another_folder_renumber_nobody(tmp_path, source, run_import):
    run_import()
    # A spreadsheet drops the leading zeros of an id, and rewrites dates.
    rows = [row | {"patient": row["patient"].lstrip("0"), "visit": "1/2/21"} for row in plan_of(tmp_path)]
    save_plan(tmp_path / "bids_plan.csv", rows, ";")
    first = snapshot(tmp_path / "bids")
    write_study(tmp_path / "more/b", "0098231", "20191026", ["t1c"])
    write_study(tmp_path / "more/c", "0000001", "20220101", ["t1c"])
    assert "pass it as --plan" in run_import(source="more", code=65)
    run_import("--plan", tmp_path / "bids_plan.csv", source="more")
    now = snapshot(tmp_path / "bids")
    assert all(now[name] == content for name, content in first.items() if name.endswith(".gz"))
    assert holds(anat(tmp_path, "001", "02", "ce-gad_T1w"), "20191026", "t1c")
    assert holds(anat(tmp_path, "003", "01", "ce-gad_T1w"), "20220101", "t1c")
    assert [row["day"] for row in read_tsv(tmp_path / "bids/sub-001/sub-001_sessions.tsv")] == ["0", "-10"]


def test_a_lost_plan_cannot_hand_a_pseudonym_to_another_patient(tmp_path, source, run_import):
    run_import()
    before = snapshot(tmp_path / "bids")
    (tmp_path / "bids_plan.tsv").unlink()
    write_study(source / "c", "0000001", "20220101", ["t1c"])
    assert "has no row in the plan" in run_import(code=65)
    assert snapshot(tmp_path / "bids") == before


def test_a_plan_of_five_columns_is_obeyed(tmp_path, source, run_import):
    row = {"source": "b/flair/", "participant_id": "x", "session_id": "pre", "sequence": "t2", "reason": ""}
    save_plan(tmp_path / "bids_plan.tsv", [row, row | {"source": "nowhere"}])
    assert "SOURCE has no such series" in run_import(code=1)
    assert holds(anat(tmp_path, "x", "pre", "T2w"), "20191105", "flair")


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"sequence": "t3"}, "must be one of"),
        ({"participant_id": "../x"}, "only letters and digits"),
        ({"session_id": "ses-01"}, "105 days apart"),
        ({"record": "key=1"}, "restore that cell"),
    ],
)
def test_a_slip_in_the_plan_stops_the_import(tmp_path, source, run_import, cells, message):
    run_import("--dry-run")
    edit_plan(tmp_path, "a/late/t2", **cells)
    edited = plan_of(tmp_path)
    assert message in run_import(code=65)
    assert plan_of(tmp_path) == edited
    assert not images_in(tmp_path / "bids")


def test_bad_series_are_recorded_and_the_rest_go_on(tmp_path, run_import):
    tags = study_tags("1", "20200101")
    paths = {
        name: write_series(tmp_path / "source" / name, small_image(), tags | PROTOCOLS[name]) for name in PROTOCOLS
    }
    lost = paths["t1"][5].read_bytes()
    paths["t1"][5].unlink()
    paths["t2"][-1].write_bytes(paths["t2"][-1].read_bytes()[:-40])
    (tmp_path / "source/empty.dcm").touch()
    run_import(code=1)
    problems = {row["source"]: row["problem"] for row in plan_of(tmp_path) if row["problem"] != "n/a"}
    assert set(problems) == {"t1", "t2", "empty.dcm"}
    assert "slices are missing" in problems["t1"]
    assert images_in(tmp_path / "bids") == ["sub-001_ses-01_FLAIR", "sub-001_ses-01_ce-gad_T1w"]
    paths["t1"][5].write_bytes(lost)
    run_import(code=1)
    assert "sub-001_ses-01_T1w" in images_in(tmp_path / "bids")


def test_the_t2_of_a_dual_echo_is_its_late_echo(tmp_path, run_import):
    tags = (
        study_tags("1", "20200101") | PROTOCOLS["t2"] | {"SeriesInstanceUID": "1.2.3.4", "SeriesDescription": "PD/T2"}
    )
    for number, echo_ms in ((1, 15), (2, 95)):
        write_series(tmp_path / "source", small_image(echo_ms), tags | {"EchoTime": echo_ms, "EchoNumbers": number})
    run_import()
    assert np.array_equal(canonical(read_image(anat(tmp_path, "001", "01", "T2w"))).data, small_image(95).data)


def test_one_id_with_two_birth_dates_is_two_people_and_no_date_is_no_order(tmp_path, run_import):
    write_study(tmp_path / "source/a", "7", "20200101", ["t1c"])
    write_study(tmp_path / "source/b", "7", "20200301", ["t1c"], PatientBirthDate="19800101")
    write_study(tmp_path / "source/c", "8", "1", ["t1c"], StudyDate="")
    write_study(tmp_path / "source/d", "8", "2", ["t1c"], StudyDate="")
    assert "sub-001 and sub-002 have one id" in run_import("--dry-run")
    assert sorted(named(tmp_path).values()) == [
        "sub-001 ses-01 t1c",
        "sub-002 ses-01 t1c",
        "sub-003 ses-01 t1c",
        "sub-003 ses-undatedA t1c",
    ]


def test_an_edited_image_is_never_overwritten(tmp_path, source, run_import):
    run_import()
    defaced = anat(tmp_path, "001", "01", "FLAIR")
    defaced.write_bytes(b"defaced")
    edit_plan(tmp_path, "b", session_id="ses-first")
    run_import()
    assert anat(tmp_path, "001", "first", "FLAIR").read_bytes() == b"defaced"
    edit_plan(tmp_path, "b/flair", sequence="other")
    assert "was edited" in run_import()
    assert b"defaced" in snapshot(tmp_path / "bids").values()


@pytest.mark.parametrize("writes", [0, 7])
def test_an_interrupted_import_is_no_data_set_and_resumes(tmp_path, source, run_import, monkeypatch, writes):
    run_import()
    whole = snapshot(tmp_path / "bids")
    shutil.rmtree(tmp_path / "bids")
    write_file, done = store.write_file, []

    def write_until_killed(path, content):
        if len(done) == writes:
            raise KeyboardInterrupt
        done.append(write_file(path, content))

    monkeypatch.setattr(store, "write_file", write_until_killed)
    run_import(code=130)
    assert not (tmp_path / "bids/dataset_description.json").exists()
    monkeypatch.undo()
    assert run_import().count(".nii.gz (") == 10 - writes
    assert snapshot(tmp_path / "bids") == whole


def test_several_processes_find_what_one_does(source, monkeypatch):
    monkeypatch.setattr(search, "FILES_FOR_A_POOL", 0)
    found = search.find_series(source, None, 2)
    assert len(found) == 10
    assert found == search.find_series(source, None, 1)


def test_places_that_would_be_written_to_by_mistake_are_refused(tmp_path, source, run_import):
    assert "never written to" in run_import(source=".", code=65)
    assert "must lie outside" in run_import("--plan", tmp_path / "bids/plan.tsv", code=65)
    (tmp_path / "bids/sub-01").mkdir(parents=True)
    assert "did not write" in run_import(code=65)


def test_the_real_siemens_study_is_sorted_from_its_headers(data, tmp_path, run_import):
    with tarfile.open(data / "dicom/siemens_headers.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    run_import("--dry-run", source="anonymized_testing_data/anonymized_data")
    found = {int(row["source"].split("/")[0]): row["sequence"] for row in plan_of(tmp_path)}
    anatomy = {6: "adc", 7: "flair", 10: "t1", 11: "t2", 12: "t1", 13: "t1c", 14: "t1c", 15: "t1c"}
    assert found == dict.fromkeys(range(1, 16), "other") | anatomy


def test_the_real_philips_phantom_converts_from_classic_and_multiframe_files(data, tmp_path, run_import):
    with zipfile.ZipFile(data / "dicom/philips_phantom.zip") as archive:
        archive.extractall(tmp_path / "source")
    run_import()
    images = [read_image(path) for path in sorted((tmp_path / "bids").glob("sub-*/ses-01/anat/*_T1w.nii.gz"))]
    assert [(image.data.shape[2], round(image.grid.spacing_mm[2], 2)) for image in images] == [
        (12, 5),
        (12, 5),
        (24, 5.5),
        (24, 5.5),
    ]
    # The last two are one protocol, stored as multi-frame and as classic DICOM.
    assert images[2].grid.matches(images[3].grid)
    assert np.corrcoef(images[2].data.ravel(), images[3].data.ravel())[0, 1] > 0.95
