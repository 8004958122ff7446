import os
import shutil

import pytest
from helpers import write_text_table

from bidsapp.derivatives.marks import merge_marks, read_marks
from bidsapp.errors import InputError

HEADER = "participant_id session_id review note time"


def save(root, name, *rows, age_s=0):
    path = write_text_table(root / name, HEADER, *rows)
    os.utime(path, (path.stat().st_mtime - age_s,) * 2)
    return path


def mark(root):
    found = merge_marks(root).of("sub-01", "ses-01")
    assert read_marks(root).of("sub-01", "ses-01") == found
    return found.review, found.note


def test_a_marks_own_time_decides_and_not_its_files(tmp_path):
    save(tmp_path, "review_b.tsv", "1 1 accepted new 2025-01-02T00:00:00Z", age_s=100)
    save(tmp_path, "review_a.tsv", "1 1 rejected old 2025-01-02T00:30:00+01:00")
    assert mark(tmp_path) == ("accepted", "new")


def test_marks_without_times_keep_their_order_through_copying_and_deleting(tmp_path):
    old = save(tmp_path, "review_sub-01.tsv", "1 1 accepted", age_s=100)
    new = save(tmp_path, "review.tsv", "1 1 rejected")
    assert mark(tmp_path) == ("rejected", None)
    os.utime(old, (new.stat().st_mtime + 100,) * 2)
    assert mark(tmp_path) == ("rejected", None)
    new.unlink()
    assert mark(shutil.copytree(tmp_path, tmp_path / "copy", copy_function=shutil.copy)) == ("rejected", None)


@pytest.mark.parametrize("time", ["", "2025-01-01T00:00:00Z"])
def test_a_file_can_be_changed_by_hand_back_and_forth(tmp_path, time):
    for review, expected in (
        ("rejected", "rejected"),
        ("accepted", "accepted"),
        ("rejected", "rejected"),
        ("n/a", None),
    ):
        save(tmp_path, "review.tsv", f"1 1 {review} n/a {time}")
        assert mark(tmp_path)[0] == expected


def test_not_reviewed_undoes_a_mark_and_a_note_alone_leaves_it(tmp_path):
    save(tmp_path, "review_1.tsv", "1 1 rejected", age_s=30)
    save(tmp_path, "review_2.tsv", "1 1 n/a motion", age_s=20)
    assert mark(tmp_path) == ("rejected", "motion")
    save(tmp_path, "review_3.tsv", "1 1 not_reviewed")
    assert mark(tmp_path) == (None, None)


def test_other_files_that_begin_with_review_are_passed_over_but_a_broken_one_is_not(tmp_path):
    (tmp_path / "reviewer_comments.csv").write_text("reviewer,comment\n2,more patients\n")
    assert mark(tmp_path) == (None, None)
    write_text_table(tmp_path / "review.tsv", "participant_id session_id verdict", "1 1 rejected")
    with pytest.raises(InputError, match="no column review"):
        mark(tmp_path)
