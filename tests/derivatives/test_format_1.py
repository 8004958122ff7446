"""What release 0.1.0 stored opens whole.

That release wrote `format_1.tar.xz` from one simulated patient: `out` without its pages, figures and logs; a small
trained `model`; and `model_burden.tsv`, that model's result on ses-3. The mask of ses-2 was edited, and that of ses-4
supplied from a folder that is gone. ses-3 is rejected. ses-1 was rejected in one file, and accepted in a newer one.
"""

import tarfile
from pathlib import Path

import pytest
from helpers import read_tsv, run, snapshot

MEASURED = ["status", "enhancing_ml", "necrosis_ml", "flair_ml", "cavity_ml", "spd_mm2"]


@pytest.fixture
def root(tmp_path):
    with tarfile.open(Path(__file__).with_name("format_1.tar.xz")) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(tmp_path)
    return tmp_path


def cells(path, columns):
    return [[row[name] for name in columns] for row in read_tsv(path)]


def masks(root):
    return {name: data for name, data in snapshot(root / "out").items() if name.endswith("desc-tumor_dseg.nii.gz")}


def test_the_group_level_keeps_every_mask_mark_and_number(root):
    group, before = root / "out/group", masks(root)
    tables = {
        "burden": ["session_id", "day", "brain_ml", *MEASURED],
        "lesions": ["session_id", "lesion_id", "volume_ml", "long_mm", "short_mm"],
        "response": ["session_id", "rano_2d", "rano_volume", "btrads", "target_spd_mm2"],
        "survival": ["best_response", "pfs_days", "pfs_event", "os_days"],
    }
    expected = {name: cells(group / f"{name}.tsv", columns) for name, columns in tables.items()}
    assert run(root / "bids", root / "out", "group") == 0
    assert {name: cells(group / f"{name}.tsv", columns) for name, columns in tables.items()} == expected
    assert masks(root) == before
    marks = sorted(cells(group / "qc.tsv", ["session_id", "review", "review_note"]))
    assert [marks[0], marks[2]] == [["ses-1", "accepted", "on a second look"], ["ses-3", "rejected", "motion"]]
    assert "Hotspot" in (root / "out/sub-01.html").read_text()


def test_the_participant_level_keeps_what_a_person_drew(root):
    table, before = root / "out/sub-01/sub-01_desc-burden_measures.tsv", masks(root)
    expected = cells(table, MEASURED)
    assert run(root / "bids", root / "out", "participant") == 0
    found, after = cells(table, MEASURED), masks(root)
    assert [found[1], found[3]] == [expected[1], expected[3]]
    assert [after[name] == before[name] for name in before if "ses-2" in name or "ses-4" in name] == [True, True]
    calls = cells(table.with_name("sub-01_desc-response_measures.tsv"), ["rano_volume"])
    assert calls == [["baseline"], ["PR"], ["n/a"], ["PD"]]


def test_the_model_folder_gives_the_same_volume(root):
    options = ["--models", root / "model", "--session-label", 3]
    assert run(root / "bids", root / "new", "participant", *options) == 0
    [[found]] = cells(root / "new/sub-01/sub-01_desc-burden_measures.tsv", ["enhancing_ml"])
    [[expected]] = cells(root / "model_burden.tsv", ["enhancing_ml"])
    assert float(found) == pytest.approx(float(expected), rel=0.03)
