from datetime import datetime

import openpyxl
import pytest
from helpers import gliometry, read_tsv, write_text_table

from bidsapp.cli.main import main
from bidsapp.cohort.agreement import classification
from bidsapp.dataset.clinical import ClinicalTables
from bidsapp.errors import InputError
from bidsapp.tables.read import read_table
from bidsapp.tables.write import write_table

PLAIN = "participant_id\tsession_id\tday\tenhancing_ml\nsub-01\tses-1\t0\t4.25\nsub-01\tses-2\t90\t6.375\n"


def responded(path):
    assert main(["respond", str(path), str(path.with_name("out.tsv"))]) == 0
    return [(row["rano_volume"], row["enhancing_from_nadir_percent"]) for row in read_tsv(path.with_name("out.tsv"))]


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        PLAIN.replace("\t", ","),
        PLAIN.replace("\t", ";").replace(".", ","),
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        PLAIN.upper(),
        PLAIN.replace("4.25", "1,000.0").replace("6.375", "1 500"),
        "Volumes, by visit\n\n" + PLAIN.replace("\n", "\n\t\t\t\n") + "\n",
        PLAIN.replace("sub-", "").replace("ses-", ""),
        PLAIN.replace("\t", " , ").replace("_id", " ID"),
        PLAIN.replace("\t", ",").replace("4.25", '"4,25"').replace("6.375", '"6,375"'),
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    (tmp_path / "visits.csv").write_bytes(text.encode())
    assert responded(tmp_path / "visits.csv") == [("baseline", "n/a"), ("PD", "50")]


def test_excel(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the first sheet"])
    sheet = book.create_sheet()
    header = ["Participant_ID", "session_id", "acq_time", "enhancing_ml"]
    for row in (["Title"], [], header, [1, 2, datetime(2020, 5, 1), 6.375], [1, 1, datetime(2020, 2, 1), 4.25]):
        sheet.append(row)
    book.save(tmp_path / "visits.xlsx")
    assert responded(tmp_path / "visits.xlsx") == [("PD", "50"), ("baseline", "n/a")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (PLAIN.replace("4.25", "4 mL"), "line 2: enhancing_ml is '4 mL'"),
        (PLAIN.replace("4.25", "-4"), "cannot be below 0"),
        (PLAIN.replace("90", "1,090"), "could be 1.09 or 1090"),
        (PLAIN.replace("\t", ",").replace(".", ","), "line 2: more cells"),
        (PLAIN.replace("ses-2", "ses-1"), "on line 2"),
        (PLAIN.replace("enhancing_ml", "volume"), "no column enhancing_ml"),
        (PLAIN.replace("day", "acq_time").replace("\t0\t", "\t01/02/2020\t"), "acq_time is '01/02/2020', an ambiguous"),
        (PLAIN + "Total\t\t\t10.625\n", "line 4: 'Total' begins a line of totals"),
        ("", "no column"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, capsys, text, cause):
    (tmp_path / "visits.tsv").write_text(text)
    assert main(["respond", str(tmp_path / "visits.tsv"), str(tmp_path / "out.tsv")]) == 65
    message = capsys.readouterr().err
    assert "visits.tsv" in message
    assert cause in message
    assert not (tmp_path / "out.tsv").exists()


@pytest.mark.parametrize(
    "cells",
    [
        ("2020-03-04", "2020-03-13"),
        ("04.03.2020", "13.03.2020"),
        ("3/4/2020", "3/13/2020"),
        ("4-Mar-2020", "2020-03-13T9:05:00+02:00"),
    ],
)
def test_dates(tmp_path, cells):
    rows = read_table(write_text_table(tmp_path / "t.tsv", "when", *cells), ["when"]).rows
    assert [row.date("when").timetuple()[:3] for row in rows] == [(2020, 3, 4), (2020, 3, 13)]


def test_text_cannot_become_a_formula(tmp_path):
    values = ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)", " \t=1", '"=1"', "a\t=1\n=2", -2.5, None]
    write_table(tmp_path / "t.tsv", [{"a": value} for value in values], ["a"])
    expected = ["'=1+1", "'+cmd|x", "'-2+3", "'@SUM(A1)", "'=1", "'=1'", "a =1 =2", "-2.5", "n/a"]
    assert [row["a"] for row in read_tsv(tmp_path / "t.tsv")] == expected


def patient_from(root, folders, sessions=(), participants=()):
    for name in folders.split():
        (root / "sub-01" / f"ses-{name}").mkdir(parents=True, exist_ok=True)
    if sessions:
        write_text_table(root / "sub-01/sub-01_sessions.tsv", *sessions)
    if participants:
        write_text_table(root / "participants.tsv", *participants)
    return ClinicalTables(root).patient("sub-01")


def days(patient):
    return [(visit.session_id[4:], visit.day) for visit in patient.visits]


def test_dates_set_the_order_and_surgery_is_day_zero(tmp_path):
    sessions = ["session_id acq_time", "ses-a 1925-03-01T10:00:00", "b 1925-01-01T23:59:00"]
    participants = ["participant_id surgery_date rt_end_day os_date os_event", "1 1925-01-03 40 1925-04-13 dead"]
    patient = patient_from(tmp_path, "a b", sessions, participants)
    assert days(patient) == [("b", -2), ("a", 57)]
    assert (patient.day_zero, patient.rt_end_day, patient.os_days, patient.os_event) == ("first surgery", 40, 100, True)


def test_all_days_shift_together(tmp_path):
    participants = ["participant_id surgery_day rt_end_day os_days", "sub-01 10 80 410"]
    patient = patient_from(tmp_path, "a b", ["session_id day", "ses-a 8", "ses-b 110"], participants)
    assert (days(patient), patient.rt_end_day, patient.os_days) == ([("a", -2), ("b", 100)], 70, 400)


def test_scans_tables_give_dates(tmp_path):
    for name, date in (("a", "2020-02-01"), ("b", "2020-01-01")):
        write_text_table(
            tmp_path / f"sub-01/ses-{name}/sub-01_ses-{name}_scans.tsv", "filename acq_time", f"x {date}T08:00:00"
        )
    assert days(patient_from(tmp_path, "a b")) == [("b", 0), ("a", 31)]


@pytest.mark.parametrize(
    ("folders", "order"), [("10 2", "2 10"), ("followup2 postop followup1 preop", "preop postop followup1 followup2")]
)
def test_without_dates_numbers_order_with_a_warning(tmp_path, folders, order):
    patient = patient_from(tmp_path, folders)
    assert [name for name, _ in days(patient)] == order.split()
    assert "no scan dates" in patient.notes[0]


@pytest.mark.parametrize("folders", ["test retest", "week4 month2"])
def test_spelling_never_sets_the_order(tmp_path, folders):
    assert all(visit.unordered for visit in patient_from(tmp_path, folders).visits)


@pytest.mark.parametrize(
    ("sessions", "participants", "cause"),
    [
        (["session_id day", "a 0"], ["participant_id rt_end_date", "01 2020-01-01"], "rt_end_date cannot be placed"),
        (["session_id acq_time", "a 2020-01-01"], ["participant_id surgery_day", "01 0"], "give surgery_date"),
        (["session_id timepoint", "a later"], [], "timepoint is 'later'"),
        (["session_id comparison_session", "a ses-z"], [], "not an earlier session"),
        ([], ["participant_id age", "01 50", "sub-01 60"], "only one row"),
    ],
)
def test_clinical_tables_that_cannot_be_right(tmp_path, sessions, participants, cause):
    with pytest.raises(InputError, match=cause):
        patient_from(tmp_path, "a", sessions, participants)


def test_agreement_with_the_lumiere_experts(data, tmp_path):
    visits = read_tsv(data / "tables/lumiere_visits.tsv")
    write_table(tmp_path / "blind.tsv", visits, [name for name in visits[0] if name != "rating"])
    gliometry("respond", tmp_path / "blind.tsv", tmp_path / "out.tsv")
    pairs = [
        (visit["rating"] == "PD", row["rano_volume"].endswith("PD"))
        for visit, row in zip(visits, read_tsv(tmp_path / "out.tsv"), strict=True)
        if visit["rating"] in ("CR", "PR", "SD", "PD") and visit["enhancing_ml"] != "n/a"
    ]
    assert len(pairs) == 236
    assert classification(*zip(*pairs))["kappa"] > 0.3


def test_percent_resected_in_rhuh(data, tmp_path):
    patients = read_tsv(data / "tables/rhuh.tsv")
    rows = [
        {"participant_id": row["participant_id"], "session_id": session, "day": day, "enhancing_ml": row[name]}
        for row in patients
        for session, day, name in (("preop", 0, "preop_enhancing_ml"), ("postop", 2, "residual_enhancing_ml"))
    ]
    write_table(tmp_path / "visits.tsv", rows, list(rows[0]))
    gliometry("respond", tmp_path / "visits.tsv", tmp_path / "out.tsv")
    ours = [float(row["resected_percent"]) for row in read_tsv(tmp_path / "out.tsv")[1::2]]
    differing = [
        row["participant_id"] for row, value in zip(patients, ours) if abs(value - float(row["eor_percent"])) > 0.1
    ]
    assert differing == []
