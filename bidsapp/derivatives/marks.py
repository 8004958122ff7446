"""Review marks.

The pages save marks as files that a reader puts in the output folder. Each mark is merged once into a log that
gliometry owns, with its own time, so that no copying, renaming or deleting of those files can reverse one.

An acceptance names the masks that the reader saw. It does not pass on to other masks that nobody has looked at.
"""

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from pathlib import Path

from bidsapp.dataset.names import label_key, listing
from bidsapp.derivatives.layout import ExamFiles
from bidsapp.derivatives.locks import exclusive
from bidsapp.derivatives.records import read_record
from bidsapp.files import fingerprint
from bidsapp.labels import NO_SESSION, Origin
from bidsapp.tables.cells import Row
from bidsapp.tables.read import SUFFIXES, MissingColumn, read_table
from bidsapp.tables.words import Vocabulary
from bidsapp.tables.write import format_cell, write_table

logger = logging.getLogger(__name__)

REQUIRED = ("participant_id", "session_id", "review", "note", "time", "stated_time", "source")
COLUMNS = (*REQUIRED, "masks_sha256")
SAVED_BY_A_PAGE = re.compile(r"review(_(sub-|group_).*| ?\(\d+\))?")


class Review(StrEnum):
    ACCEPTED = "accepted"
    REJECTED = "rejected"
    NOT_REVIEWED = "not reviewed"


REVIEWS = Vocabulary(
    {
        Review.ACCEPTED: "accepted,accept",
        Review.REJECTED: "rejected,reject",
        Review.NOT_REVIEWED: "not reviewed,unreviewed",
    }
)


@dataclass(frozen=True)
class Mark:
    """What stands for a session."""

    review: Review | None = None  # never NOT_REVIEWED
    note: str | None = None
    time: str | None = None  # if the mark came with one
    masks_sha256: str | None = None  # of the masks that the reader saw, if the mark came from a page


@dataclass(frozen=True)
class Entry:
    """One line of the log. Times are ISO 8601 in UTC, so they sort as text."""

    participant_id: str
    session_id: str
    review: Review | None  # None leaves the mark as it was
    note: str | None
    time: str
    stated_time: str | None  # as its file gave it
    source: str  # the file that it came from
    masks_sha256: str | None

    @property
    def key(self) -> tuple[str, str]:
        return label_key(self.participant_id), label_key(self.session_id)

    @property
    def content(self) -> tuple[object, ...]:
        return self.key, self.review, self.note, self.stated_time


class Marks:
    def __init__(self, log: Iterable[Entry] = (), root: Path = Path()) -> None:
        self.root = root
        self.by_session: dict[tuple[str, str], Mark] = {}
        for entry in sorted(log, key=lambda entry: entry.time):
            verdict = entry if entry.review else self.by_session.get(entry.key, Mark())
            review = None if verdict.review == Review.NOT_REVIEWED else verdict.review
            self.by_session[entry.key] = Mark(review, entry.note, entry.stated_time, verdict.masks_sha256)

    def of(self, subject: str, session_id: str) -> Mark:
        mark = self._logged(subject, session_id)
        return replace(mark, review=None) if self.lapsed(subject, session_id) else mark

    def lapsed(self, subject: str, session_id: str) -> bool:
        """Whether the session was accepted with other masks. A reader's own later correction keeps it accepted."""
        mark = self._logged(subject, session_id)
        if mark.review != Review.ACCEPTED or mark.masks_sha256 is None:
            return False
        # Read at each call, since the run that holds these marks may draw the masks again.
        record = read_record(ExamFiles(self.root, subject, session_id))
        if record is None or record.origins.get("tumor") == Origin.EDITED:
            return False
        return fingerprint(record.mask_hashes) != mark.masks_sha256

    def rejections(self, subject: str, session_ids: Iterable[str]) -> dict[str, str]:
        """The reason for each rejected session."""
        reasons = {}
        for name in session_ids:
            if (mark := self._logged(subject, name)).review == Review.REJECTED:
                reasons[name] = f"rejected in review: {mark.note}" if mark.note else "rejected in review"
        return reasons

    def _logged(self, subject: str, session_id: str) -> Mark:
        return self.by_session.get((label_key(subject), label_key(session_id)), Mark())


def marks_log(root: Path) -> Path:
    return root / "review" / "marks.tsv"


def read_marks(root: Path) -> Marks:
    """With any that await merging. Nothing is written."""
    log = _read_log(root)
    return Marks([*log, *_unmerged(root, log)], root)


def merge_marks(root: Path) -> Marks:
    """Take the new marks in the folder's review files into the log."""
    with exclusive(root, "review"):
        return Marks(_merged_log(root), root)


def change_mark(root: Path, subject: str, session_id: str, change: Callable[[Mark], Mark]) -> Mark:
    """Log what `change` makes of the mark that stands. Nobody else can write one in between."""
    with exclusive(root, "review"):
        log = _merged_log(root)
        standing = Marks(log, root).of(subject, session_id)
        if (mark := change(standing)) == standing:
            return standing
        # Later than the marks that it replaces, even if another computer's clock was ahead.
        earlier = [entry.time for entry in log if entry.key == (label_key(subject), label_key(session_id))]
        just_after = [datetime.fromisoformat(time) + timedelta(milliseconds=1) for time in earlier]
        time = time_text(max([datetime.now(UTC), *just_after]))
        review = mark.review or Review.NOT_REVIEWED
        log.append(
            Entry(subject, session_id, review, _note(mark.note), time, time, "gliometry review", mark.masks_sha256)
        )
        write_table(marks_log(root), map(vars, log), COLUMNS)
    return Marks(log, root).of(subject, session_id)


def time_text(time: datetime) -> str:
    return time.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _merged_log(root: Path) -> list[Entry]:
    log = _read_log(root)
    if new := _unmerged(root, log):
        write_table(marks_log(root), map(vars, [*log, *new]), COLUMNS)
    return [*log, *new]


def _read_log(root: Path) -> list[Entry]:
    rows = read_table(marks_log(root), REQUIRED).rows if marks_log(root).exists() else []
    return [
        replace(_entry(row, row.required("source")), stated_time=row.text("stated_time"), time=row.required("time"))
        for row in rows
    ]


def _unmerged(root: Path, log: Sequence[Entry]) -> list[Entry]:
    """A mark without a time, as format 1's pages and people write them, takes its file's when it is first seen."""
    latest = {(entry.source, entry.key): entry for entry in log}
    timed = {entry.content for entry in log if entry.stated_time}
    new: list[Entry] = []
    for path, rows in _review_files(root):
        saved_at = time_text(datetime.fromtimestamp(path.stat().st_mtime, UTC))
        for entry in {entry.key: entry for entry in (_entry(row, path.name) for row in rows)}.values():
            before = latest.get((entry.source, entry.key))
            if entry.review is None and before and before.review:
                entry = replace(entry, review=Review.NOT_REVIEWED)  # the cell was emptied
            if (before and before.content == entry.content) or (entry.content in timed and not before):
                continue
            if before and before.stated_time == entry.stated_time:
                entry = replace(entry, time=max(saved_at, before.time))  # changed by hand since
            if entry.review or entry.note or before:
                new.append(replace(entry, time=entry.time or saved_at))
    return new


def _review_files(root: Path) -> Iterator[tuple[Path, list[Row]]]:
    names = [name for name in listing(root) if name.lower().startswith("review")]
    paths = [root / name for name in names if name.lower().endswith(SUFFIXES)]
    for path in sorted(paths, key=lambda path: path.stat().st_mtime_ns):
        try:
            yield path, read_table(path, ["participant_id", "session_id", "review"]).rows
        except MissingColumn:
            if SAVED_BY_A_PAGE.fullmatch(path.stem):
                raise
            logger.warning("%s is passed over: review marks need participant_id, session_id and review", path.name)


def _entry(row: Row, source: str) -> Entry:
    stated = None
    if cell := row.text("time"):
        try:
            stated = time_text(datetime.fromisoformat(cell))
        except ValueError:
            raise row.error(
                "time", "which is no time such as 2030-01-31T12:00:00Z; empty the cell to mean now"
            ) from None
    return Entry(
        row.required("participant_id"),
        row.text("session_id") or NO_SESSION,
        row.choice("review", REVIEWS),
        _note(row.cells.get("note")),
        stated or "",
        stated,
        format_cell(source),
        row.text("masks_sha256"),
    )


def _note(text: str | None) -> str | None:
    """As the log will hold it."""
    return None if (note := format_cell(text)) == "n/a" else note
