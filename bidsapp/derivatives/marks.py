"""A reader's marks, as the reports save them."""

from pathlib import Path

from bidsapp.dataset.clinical import NO_SESSION
from bidsapp.dataset.timeline import label_key
from bidsapp.derivatives.layout import review_tables
from bidsapp.tables.read import read_table

MARKS = {"accepted": "accepted", "accept": "accepted", "rejected": "rejected", "reject": "rejected"}

Marks = dict[tuple[str, str], tuple[str, str | None]]  # (subject, session) -> (mark, note)


def read_marks(root: Path) -> Marks:
    return {
        (label_key(row.required("participant_id")), label_key(row.text("session_id") or NO_SESSION)): (
            mark,
            row.text("note"),
        )
        for path in review_tables(root)
        for row in read_table(path, ["participant_id", "session_id", "review"]).rows
        if (mark := row.choice("review", MARKS))
    }


def mark_of(marks: Marks, subject: str, session_id: str) -> tuple[str | None, str | None]:
    return marks.get((label_key(subject), label_key(session_id)), (None, None))


def rejections(marks: Marks, subject: str, session_ids: list[str]) -> dict[str, str]:
    """The reason for each rejected session."""
    found = {name: mark_of(marks, subject, name) for name in session_ids}
    return {
        name: f"rejected in review{f': {note}' if note else ''}"
        for name, (mark, note) in found.items()
        if mark == "rejected"
    }
