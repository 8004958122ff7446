"""Words and headers: the ordinary spellings are understood, and the rest are refused by name."""

import openpyxl
import pytest
from helpers import read_tsv, run, write_text_table

from bidsapp.dataset.clinical import ClinicalTables
from bidsapp.dataset.visits import read_visits
from bidsapp.errors import InputError

HEADER = ["participant_id", "session_id", "day", "enhancing_ml"]


def patient_with(columns, *options):
    return read_visits({1: [*HEADER, *columns], 2: ["a", "1", "0", "5", *columns.values()]}, options)[0].patient


@pytest.mark.parametrize(
    ("mutant", "cells"),
    [
        (True, "mutant;IDH-mutant;Mutated;IDH1 R132H;IDH1 p.R132H;R132H mut;IDH2 p.Arg172Trp;positive;IDH+;1;yes"),
        (
            False,
            "IDH not mutated;R132H not detected;wild-type;WT;IDH1/2 wildtype;IDH1 R132H negative;no mutation;IDH-;0",
        ),
        (None, "n/a;not available;.;NOS;pending;not tested"),
    ],
)
def test_idh(mutant, cells):
    assert {patient_with({"idh": cell}).idh_mutant for cell in cells.split(";")} == {mutant}


@pytest.mark.parametrize(
    ("procedure", "cells"),
    [
        ("biopsy", "biopsy;Stereotactic biopsy;needle biopsy;open biopsy;biopsy only;Bx"),
        ("resection", "resection;GTR;subtotal resection;Gross-total resection;awake craniotomy"),
    ],
)
def test_procedure(procedure, cells):
    assert {patient_with({"procedure": cell}).procedure for cell in cells.split(";")} == {procedure}


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        *(("idh", cell) for cell in ("IDH1", "mutant?", "R132H?", "probably wild type", "not wild type", "2", "-1")),
        *(("procedure", cell) for cell in ("biopsy then resection", "no biopsy", "excisional biopsy", "open")),
        ("pathology", "inflammation"),
        ("clinical_status", "not worse"),
        ("os_event", "2"),
        ("new_lesion", "0.1"),
        *(("steroid_mg", cell) for cell in ("#REF!", "#DIV/0!", "#####", '"', "ditto")),
        *(("idh", cell) for cell in ("#VALUE!", "\u3003")),
        *(("acq_time", cell) for cell in ("0202-03-04", "0020-03-04", "2920-03-04")),
        ("os_days", "1.250"),
    ],
)
def test_a_cell_that_is_on_no_list_is_refused(column, cell):
    with pytest.raises(InputError, match=f"line 2: {column} is "):
        patient_with({column: cell})


def test_common_headers_are_understood_and_logged(tmp_path, capsys):
    lines = [
        "Patient ID,Visit,Scan date,Enhancing volume (mL),IDH status,Date of surgery,RT end,Date of death,Last contact",
        "a,1,2020-04-10,5,mutant,2020-01-01,2020-03-11,2021-01-01,",
        "b,1,2020-04-10,5,WT,2020-01-01,2020-03-11,,2020-12-01",
    ]
    (tmp_path / "t.csv").write_text("\n".join(lines))
    a, b = (listed.patient for listed in read_visits(tmp_path / "t.csv"))
    assert (a.visits[0].day, a.idh_mutant, a.rt_end_day, a.os_days, a.os_event) == (100, True, 70, 366, True)
    assert (b.os_days, b.os_event) == (335, False)
    assert run("respond", tmp_path / "t.csv", tmp_path / "out.tsv") == 0
    assert "'RT end' as rt_end_date, 'Date of death' as death_date" in capsys.readouterr().err
    assert patient_with({"RT end": "-30"}).rt_end_day == -30


@pytest.mark.parametrize(
    ("header", "name"),
    [
        ("IDH (sequencing)", "idh"),
        ("1st operation day", "surgery_day"),
        ("Chemoradiation completed", "rt_end_day"),
        ("rt_ned_day", "rt_end_day"),
        ("Survival time", "os_days"),
        ("Dex", "steroid_mg"),
        ("On bevacizumab?", "antiangiogenic"),
        ("FLAIR vol", "nonenhancing_ml"),
    ],
)
def test_a_column_that_looks_like_an_absent_one_stops_the_run_until_it_is_settled(header, name):
    with pytest.raises(InputError, match=f"looks like {name}.*--column {name}="):
        patient_with({header: "0"})
    assert patient_with({header: "0"}, f"{name}={header}") == patient_with({name: "0"})
    assert patient_with({header: "0"}, f"{name}=none") == patient_with({})
    assert patient_with({header: "x", name: "0"}) == patient_with({name: "0"})


@pytest.mark.parametrize(
    ("columns", "option", "cause"),
    [
        ({"OS (months)": "9"}, "os_days=OS (months)", "convert that column"),
        ({}, "idh=Mutation", "no clinical table has a column"),
        ({}, "mgmt=MGMT", "NAME is one of"),
        ({"IDH1": "wt", "IDH status": "mutant"}, "sex=none", "could both be idh"),
    ],
)
def test_a_column_option_that_cannot_be_right(columns, option, cause):
    with pytest.raises(InputError, match=cause):
        patient_with(columns, option)


def bids(root, sessions, participants):
    for name in ("a", "b"):
        (root / f"sub-01/ses-{name}").mkdir(parents=True, exist_ok=True)
    write_text_table(root / "sub-01/sub-01_sessions.tsv", *sessions)
    write_text_table(root / "participants.tsv", *participants)
    return ClinicalTables(root).patient("sub-01")


DAYS, NOBODY = ["session_id day", "a 0", "b 90"], ["participant_id", "01"]


@pytest.mark.parametrize(
    ("sessions", "participants", "cause"),
    [
        (DAYS, ["participant_id surgery_date", "01 2020-01-01"], "surgery_date cannot be placed"),
        (["session_id day acq_time", "a 0 2020-01-01", "b 90 2020-06-01"], NOBODY, "90 days by their days, but 152"),
        (DAYS, ["participant_id rt_end_day", "01 43900"], "over 40 years apart"),
        (
            ["session_id day timepoint", "a 0 postop", "b 9 n/a"],
            ["participant_id surgery_day", "01 5"],
            "before the first",
        ),
        ([*DAYS, "Mean 45"], NOBODY, "line of totals"),
        ([*DAYS, "*estimated"], NOBODY, "no session's label"),
        (DAYS, ["participant_id age", "01 50", "Total: 50"], "line of totals"),
        (["session_id day idh", "a 0 wt", "b 9 wt"], ["participant_id idh", "01 mutant"], "another value"),
    ],
)
def test_tables_that_contradict_themselves(tmp_path, sessions, participants, cause):
    with pytest.raises(InputError, match=cause):
        bids(tmp_path, sessions, participants)


def test_a_patients_facts_count_in_the_sessions_table_too(tmp_path):
    assert bids(tmp_path, ["session_id day rt_end_day", "a 0 70", "b 9 n/a"], NOBODY).rt_end_day == 70


def test_two_tables_of_one_name_are_refused(tmp_path):
    (tmp_path / "participants.csv").write_text("participant_id\n01\n")
    with pytest.raises(InputError, match=r"participants\.csv and participants\.tsv both exist"):
        bids(tmp_path, DAYS, NOBODY)


def responded(path, code=0):
    assert run("respond", path, path.with_name("out.tsv")) == code
    return [] if code else [row["rano_volume"] for row in read_tsv(path.with_name("out.tsv"))]


@pytest.mark.parametrize("mark", "\t,;")
def test_ditto_marks_swallow_no_row(tmp_path, capsys, mark):
    rows = [[*HEADER, "remark"], ["a", "1", "0", "9", "ok"], ["a", "2", "90", "3", '"'], ["a", "3", "180", "9", '"']]
    (tmp_path / "t.csv").write_text("".join(mark.join(row) + "\n" for row in rows))
    assert responded(tmp_path / "t.csv") == ["baseline", "PR", "PD"]
    rows[2][4], rows[3][4] = '"open', 'shut"'
    (tmp_path / "t.csv").write_text("".join(mark.join(row) + "\n" for row in rows))
    responded(tmp_path / "t.csv", 65)
    assert "quotation mark on line 3 is not closed" in capsys.readouterr().err


def test_a_markdown_table_and_a_repeated_header(tmp_path):
    header = "| " + " | ".join(HEADER) + " |"
    (tmp_path / "t.csv").write_text(f"{header}\n|:--|---|--:|---|\n| a | 1 | 0 | 9 |\n{header}\n| a | 2 | 90 | 3 |\n")
    assert responded(tmp_path / "t.csv") == ["baseline", "PR"]


def test_a_point_in_a_semicolon_table_is_not_taken_for_a_decimal_mark(tmp_path, capsys):
    (tmp_path / "t.csv").write_text(";".join(HEADER) + "\na;1;0;9\na;2;90;1.250\n")
    responded(tmp_path / "t.csv", 65)
    assert "could be 1.25 or 1250" in capsys.readouterr().err


def test_a_workbooks_merged_cells_errors_and_second_sheet(tmp_path, capsys):
    book = openpyxl.Workbook()
    for row in (HEADER, ["a", 1, 0, 9], [None, 2, 90, 3]):
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.save(path := tmp_path / "t.xlsx")
    assert responded(path) == ["baseline", "PR"]
    book.active["D3"] = "#REF!"
    book.save(path)
    responded(path, 65)
    assert "line 3: enhancing_ml is '#REF!'" in capsys.readouterr().err
    book.create_sheet("More").append(["participant_id", "idh"])
    book.save(path)
    responded(path, 65)
    assert "'Sheet' and 'More' both have participant_id" in capsys.readouterr().err


def test_a_table_counts_in_any_letter_case(tmp_path):
    (tmp_path / "sub-01/anat").mkdir(parents=True)
    write_text_table(tmp_path / "Participants.TSV", "participant_id idh", "sub-01 mutant")
    assert ClinicalTables(tmp_path).patient("sub-01").idh_mutant


@pytest.mark.parametrize("cell", ["P-01", "sub_P01", "**sub-P01**"])
def test_an_id_that_nearly_matches_a_folder_is_refused(tmp_path, cell):
    (tmp_path / "sub-P01/anat").mkdir(parents=True)
    write_text_table(tmp_path / "participants.tsv", "participant_id idh", f"{cell} mutant")
    with pytest.raises(InputError, match=r"line 2.*looks like sub-P01"):
        ClinicalTables(tmp_path).patient("sub-P01")
