"""What an import ends with. Scans go by their pseudonyms and their lines in the plan, so it can be shared."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from bidsapp.dataset.names import label_key
from bidsapp.ingest.own_tables import PARTICIPANTS, Tables, sessions_table
from bidsapp.ingest.plan import PlanRow
from bidsapp.ingest.records import Kind
from bidsapp.labels import SEQUENCES
from bidsapp.tables.clinical_words import read_timepoint

LISTED = 20
FIRST_LINE = 2  # under the header


def summarize(rows: Sequence[PlanRow], tables: Tables, plan: Path, *, dry_run: bool) -> list[str]:
    taken = [row for row in rows if row.wanted and not row.problem]
    kinds = defaultdict(set)
    for row in rows:
        if all(row.session) and row.kind is not Kind.OTHER:
            kinds[row.session].update([] if row.problem else [row.kind])
    counts = Counter(row.kind for row in taken)
    lines = [
        f"{'Planned' if dry_run else 'Imported'}: {_count(len({row.participant_id for row in taken}), 'patient')}, "
        f"{_count(len({row.session for row in taken}), 'session')}, {_count(len(taken), 'image')}"
        + (f" ({', '.join(f'{counts[kind]} {kind}' for kind in Kind if counts[kind])})" if taken else ""),
        f"Left out as other: {sum(row.kind is Kind.OTHER for row in rows)} series",
    ]
    lacking = {session: [name for name in SEQUENCES if name not in found] for session, found in sorted(kinds.items())}
    # A session without a post-contrast T1 gets no tumor mask, so those come first.
    incomplete = sorted((session for session in lacking if lacking[session]), key=lambda one: "t1c" not in lacking[one])
    lines += _section(
        "Sessions that lack a sequence (tumor masks need t1c)",
        [f"{' '.join(session)} lacks {', '.join(lacking[session])}" for session in incomplete],
    )
    if unplaced := sum(not _knows_surgery(tables, name) for name in {row.participant_id for row in taken}):
        lines.append(f"No surgery date or time point for {_count(unplaced, 'patient')}: --clinical gives them")
    numbered = list(enumerate(rows, FIRST_LINE))
    lines += _section(
        "Unsure, and left out until the plan names their sequence",
        [f"{where(line, row)}: {row.reason}" for line, row in numbered if row.kind is Kind.UNSURE and not row.problem],
    )
    lines += _section("Failed", [f"{where(line, row)}: {row.problem}" for line, row in numbered if row.problem])
    return [*lines, f"Plan: {plan} (it links patients to their pseudonyms; keep it private)"]


def where(line: int, row: PlanRow) -> str:
    """A path may hold a name or a record number, unless the data set is a published one."""
    parts = [*row.session, row.kind if row.kind.imported else "", row.source if row.origin.public else ""]
    return f"line {line} of the plan" + (f" ({' '.join(filter(None, parts))})" if any(parts) else "")


def _knows_surgery(tables: Tables, participant: str) -> bool:
    """Without it, a scan before surgery may get a cavity, and none gets a resection class."""
    sessions = tables[sessions_table(participant)]
    named = any("timepoint" in cells or read_timepoint(label_key(name)) for name, cells in sessions.items())
    return named or "surgery_day" in tables[PARTICIPANTS][participant]


def _section(title: str, items: Sequence[str]) -> list[str]:
    if not items:
        return []
    more = [f"  and {len(items) - LISTED} more"] if len(items) > LISTED else []
    return [f"{title}: {len(items)}", *(f"  {item}" for item in items[:LISTED]), *more]


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"
