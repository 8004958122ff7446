from datetime import datetime

import openpyxl
import pytest
from helpers import read_tsv, snapshot
from plans import edit_plan, save_plan
from simulated_dicom import small_image, write_study

from bidsapp.files import write_file
from bidsapp.imaging.nifti import encode_image
from bidsapp.tables.clinical_columns import PATIENT_COLUMNS

VISITS = """\
MRN;Name;Scan date;Dexamethasone (mg);Date of surgery;RT end;IDH status;Sex;Age;Date of death;MGMT;Date of diagnosis
4471102;Simulated One;01.03.2021;0,5;03.03.2021;15.05.2021;not mutated;F;93;03.03.2022;=methylated;20.02.2021
4471102;Simulated One;14.06.2021;4;;;;;;;;
4471102;Simulated One;20.09.2021;8;;;;;;;;
98231;Simulated Two;05.11.2019;0;07.11.2019;;R132H;male;41;;;
555;Simulated Three;05.11.2019;0;;;;;;;;
"""


@pytest.fixture
def sheet(tmp_path):
    write_study(tmp_path / "source/a/late", "4471102", "20210614", ["t1c"])
    write_study(tmp_path / "source/a/early", "4471102", "20210301", ["t1c"])
    write_study(tmp_path / "source/b", "0098231", "20191105", ["t1c"])
    write_file(tmp_path / "sheet.csv", VISITS)
    return tmp_path / "sheet.csv"


def table(root, subject=None):
    """Without the missing cells."""
    path = root / "bids" / (f"sub-{subject}/sub-{subject}_sessions.tsv" if subject else "participants.tsv")
    return [{name: cell for name, cell in row.items() if cell != "n/a"} for row in read_tsv(path)]


def test_a_sheet_of_visits_becomes_days_and_names_the_rows_without_a_scan(tmp_path, sheet, run_import):
    said = run_import("--clinical", sheet, "--keep-column", "MGMT", "Date of diagnosis")
    assert "line 6 (555)" in said
    assert "line 4 (sub-002: the nearest scan is 98 days off)" in said
    assert table(tmp_path) == [
        {"participant_id": "sub-001", "age": "41", "sex": "male", "idh": "mutant", "surgery_day": "0"},
        {"participant_id": "sub-002", "age": "89", "sex": "female", "idh": "wild type", "surgery_day": "0"}
        | {"rt_end_day": "73", "os_days": "365", "os_event": "1", "mgmt": "'=methylated", "diagnosis_day": "-11"},
    ]
    assert table(tmp_path, "002") == [
        {"session_id": "ses-01", "day": "-2", "steroid_mg": "0.5"},
        {"session_id": "ses-02", "day": "103", "steroid_mg": "4"},
    ]
    text = b" ".join(content for name, content in snapshot(tmp_path / "bids").items() if name.endswith(".tsv"))
    assert not any(secret in text for secret in (b"Simulated", b"4471102", b"2021"))


def test_a_workbook_of_patients(tmp_path, sheet, run_import):
    book = openpyxl.Workbook()
    for row in (["Glioma cohort"], ["Hospital no.", "Op", "Date of birth"], [98231, datetime(2019, 11, 1), "1.1.1950"]):
        book.active.append(row)
    book.save(tmp_path / "sheet.xlsx")
    columns = ["--column", "participant_id=Hospital no.", "--column", "surgery_date=Op"]
    assert "no row for sub-002" in run_import("--clinical", tmp_path / "sheet.xlsx", *columns)
    assert table(tmp_path) == [{"participant_id": "sub-001", "surgery_day": "0"}, {"participant_id": "sub-002"}]
    assert table(tmp_path, "001") == [{"session_id": "ses-01", "day": "4"}]


def test_facts_and_edits_outlast_a_run_without_the_sheet(tmp_path, sheet, run_import):
    run_import("--clinical", sheet)
    rows = read_tsv(tmp_path / "bids/participants.tsv")
    save_plan(tmp_path / "bids/participants.tsv", [row | {"age": "50", "kps": "90"} for row in rows])
    write_study(tmp_path / "source/a/first", "4471102", "20210221", ["t1c"])
    for options in ([], ["--clinical", sheet]):
        run_import(*options)
        assert [(row["age"], row["kps"], row["idh"]) for row in table(tmp_path)][1] == ("50", "90", "wild type")
        days = {row["session_id"]: (row["day"], row.get("steroid_mg")) for row in table(tmp_path, "002")}
        assert days == {"ses-01": ("-2", "0.5"), "ses-02": ("103", "4"), "ses-03": ("-10", None)}
    write_file(sheet, VISITS.replace(";41;", ";42;"))
    assert "make the two agree" in run_import("--clinical", sheet, code=65)


def test_facts_follow_their_patient_when_the_plan_swaps_two(tmp_path, sheet, run_import):
    run_import("--clinical", sheet)
    edit_plan(tmp_path, "a", participant_id="sub-001")
    edit_plan(tmp_path, "b", participant_id="sub-002")
    assert "pass --clinical again" in run_import(code=65)
    run_import("--clinical", sheet)
    assert [row["idh"] for row in table(tmp_path)] == ["wild type", "mutant"]
    assert [row["day"] for row in table(tmp_path, "002")] == ["-2"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Patient,Age\n1,50\n", "is in the plan's column patient"),
        ("Patient,Date,Steroids mg\n98231,2019-11-05,1\n98231,2019-11-05,2\n", "lines 2 and 3 are both about"),
        ("Patient,Session,Date\n4471102,ses-01,2021-06-14\n", "have another date"),
        ("Patient,Age\n98231,50\n98231,70\n", "gives this patient another value"),
        ("Patient,IDH\n98231,perhaps\n", "line 2: IDH is 'perhaps'"),
    ],
)
def test_a_sheet_that_could_be_misread_stops_the_import(tmp_path, sheet, run_import, text, message):
    write_file(sheet, text)
    assert message in run_import("--clinical", sheet, code=65)
    assert not list((tmp_path / "bids").glob("sub-*"))


def test_an_id_without_its_zeros_beside_the_whole_id_is_another_patient(tmp_path, sheet, run_import):
    write_file(sheet, "Patient,Age,Sex\n0098231,50,\n98231,,F\n")
    assert "line 3 (98231)" in run_import("--clinical", sheet)
    assert table(tmp_path)[0] == {"participant_id": "sub-001", "age": "50"}


def test_a_visits_number_is_not_taken_for_a_sessions(tmp_path, sheet, run_import):
    write_file(sheet, "Patient,Visit,Steroids mg\n4471102,1,2\n4471102,ses-02,6\n")
    assert "line 2 (sub-002: give its date" in run_import("--clinical", sheet)
    assert [row.get("steroid_mg") for row in table(tmp_path, "002")] == [None, "6"]


def test_published_tables_name_patients_and_exams_in_their_own_ways(tmp_path, run_import):
    for name in (
        "UCSF-PDGM-0004_T1c",
        "UPENN-GBM-00002_11_T1GD",
        "UPENN-GBM-00002_21_T1GD",
        "Patient-001/week-012/CT1",
    ):
        write_file(tmp_path / f"source/{name}.nii.gz", encode_image(small_image()))
    lines = ["ID,Date,Rating", "UCSF-PDGM-004,,SD", "UPENN-GBM-00002_21,,PD", "Patient-001,week-012,PR"]
    write_file(tmp_path / "sheet.csv", "\n".join(lines))
    run_import("--clinical", tmp_path / "sheet.csv", "--column", "session_id=Date", "--column", "reader_rano=Rating")
    assert table(tmp_path, "Patient001") == [{"session_id": "ses-week012", "day": "0", "reader_rano": "PR"}]
    assert [row.get("reader_rano") for row in table(tmp_path, "UPENNGBM00002")] == [None, "PD"]
    assert table(tmp_path, "UCSFPDGM0004")[0]["reader_rano"] == "SD"


def test_every_known_column_of_a_patient_reaches_the_data_set(tmp_path, sheet, run_import):
    """A column that the reader learns must be taught to `import` too, or it would be dropped."""
    cells = {"surgery_day": "0", "rt_end_day": "60", "os_days": "400", "os_event": "1", "idh": "mutant"}
    cells |= {"procedure": "biopsy", "age": "50", "sex": "male", "recurrence_session": "ses-02"}
    cells["reader_progression_day"] = "103"
    assert {name for name in PATIENT_COLUMNS if not name.endswith("_date")} == set(cells)
    save_plan(sheet, [{"patient": "4471102", "surgery_date": "2021-03-03"} | cells])
    run_import("--clinical", sheet)
    assert table(tmp_path)[1] == {"participant_id": "sub-002"} | cells


@pytest.mark.parametrize(
    ("column", "cell"),
    [("timepoint", "postop"), ("clinical_status", "worse"), ("new_lesion", "yes"), ("pathology", "tumor")],
)
def test_a_surgery_or_a_progression_without_a_scan_is_never_dropped(tmp_path, sheet, run_import, column, cell):
    write_file(sheet, f"Patient,Date,{column}\n4471102,2021-06-14,\n4471102,2021-06-16,{cell}\n")
    said = run_import("--clinical", sheet, code=65)
    assert f"line 3: {column}" in said and "matches no scan" in said
    assert not list((tmp_path / "bids").glob("sub-*"))

    write_file(sheet, f"Patient,Date,{column}\n4471102,2021-06-14,\n4471102,2021-09-20,{cell}\n")
    for options in (["--clinical", sheet], []):
        run_import(*options)
        assert table(tmp_path, "002")[2] == {"session_id": "ses-noscan1", "day": "203", column: cell}


def test_a_visit_without_a_scan_that_was_typed_in_outlasts_an_import(tmp_path, sheet, run_import):
    run_import("--clinical", sheet)
    typed = {"session_id": "ses-clinic", "day": "200", "clinical_status": "worse"}
    path = tmp_path / "bids/sub-002/sub-002_sessions.tsv"
    save_plan(path, [*(row | {"clinical_status": "n/a"} for row in read_tsv(path)), typed | {"steroid_mg": "n/a"}])
    for options in ([], ["--clinical", sheet]):
        run_import(*options)
        assert typed in table(tmp_path, "002")
