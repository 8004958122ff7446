"""A hospital's export or a published data set -> a plan -> a BIDS data set."""

import logging
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from bidsapp.errors import InputError, report_failure
from bidsapp.imaging.image import Image
from bidsapp.inference.brain import predict_brain
from bidsapp.inference.manifest import Model, bundled_folder, load_model
from bidsapp.inference.runtime import Runtime
from bidsapp.ingest import folder, own_tables, store
from bidsapp.ingest.appearance import FindBrain
from bidsapp.ingest.courses import check_edits, make_tables, planned_sessions
from bidsapp.ingest.headers import UNNAMED
from bidsapp.ingest.masks import checked_labels, write_label_tables
from bidsapp.ingest.own_tables import Tables
from bidsapp.ingest.patterns import check_pattern
from bidsapp.ingest.plan import PlanRow, default_plan, own_copy, read_plan, write_plan
from bidsapp.ingest.planning import update_plan
from bidsapp.ingest.proposals import propose
from bidsapp.ingest.pseudonyms import assign_ids, check_sessions, shared_ids
from bidsapp.ingest.receipts import FOLDER, MASKS, Receipt, read_receipts
from bidsapp.ingest.records import Kind, Placement, Series
from bidsapp.ingest.search import find_series
from bidsapp.ingest.sheet import Sheet, courses_from, read_sheet
from bidsapp.ingest.summary import FIRST_LINE, summarize, where
from bidsapp.progress import track

logger = logging.getLogger(__name__)

NOT_AT_HAND = "it is not in this SOURCE; import the folder that holds it, or set it to other"


@dataclass(frozen=True)
class ImportSettings:
    source: Path
    bids_dir: Path
    plan: Path | None = None
    dry_run: bool = False
    pattern: str | None = None
    mask_labels: str = ""
    keep_ids: bool = False
    clinical: Path | None = None
    columns: tuple[str, ...] = ()
    keep_columns: tuple[str, ...] = ()
    nprocs: int = 1


@dataclass(frozen=True)
class Outcome:
    summary: list[str]
    failed: bool
    next_arguments: list[str]  # empty if there is nothing to run on


@dataclass(frozen=True)
class _Tables:
    fresh: Tables
    written: Tables
    edits: Tables
    merged: Tables


def run_import(settings: ImportSettings) -> Outcome:
    source, root = settings.source.resolve(), settings.bids_dir.resolve()
    plan = (settings.plan or default_plan(root)).resolve()
    folder.check_places(source, root, plan)
    if settings.pattern:
        check_pattern(settings.pattern)
    if settings.mask_labels:
        checked_labels(settings.mask_labels)
    if not settings.clinical and (settings.columns or settings.keep_columns):
        raise InputError("--column and --keep-column are about a clinical sheet; give one with --clinical")
    # What a person typed is read first: a slip in it should not wait for the scans.
    sheet = read_sheet(settings.clinical, settings.columns, settings.keep_columns) if settings.clinical else None
    as_read, listed = _content(plan), read_plan(plan)

    found = find_series(source, settings.pattern, settings.nprocs)
    rows = update_plan(source, listed, found, partial(propose, find_brain=_brain_finder(settings.nprocs)))
    rows = assign_ids(rows, keep_ids=settings.keep_ids)
    _log_guesses(rows, found, len(listed))
    by_key = {series.key: series for series in found}
    at_hand = {row.token: by_key[row.record.key] for row in rows if row.record and row.record.key in by_key}

    writes = not settings.dry_run and (any(row.wanted for row in rows) or (root / FOLDER).exists())
    with folder.only_writer(root) if writes else nullcontext():
        receipts = read_receipts(root)
        store.check_plan_fits(root, receipts, listed, rows)
        rows = [_with_known_problem(row, at_hand.get(row.token), receipts.get(row.token), settings) for row in rows]
        as_read = _save_plan(plan, rows, as_read)
        check_sessions(rows)
        tables = _plan_tables(root, rows, receipts, sheet)
        if writes:
            folder.mark_unfinished(root)
            own_tables.write_tables(root, tables.merged, tables.fresh, tables.written)
            store.rearrange(root, receipts, rows, at_hand)
            rows = _convert_all(root, rows, at_hand, receipts, settings)
            write_label_tables(root, receipts.values())
            own_tables.write_tables(
                root, own_tables.without_failed(root, tables.merged, tables.edits), tables.fresh, tables.merged
            )
            store.prune_folders(root)
            folder.mark_finished(root)
            if _content(plan) == as_read:
                write_plan(plan, rows)
            else:
                logger.warning("%s was changed during the import; run it again to apply that", plan)
    taken = [row for row in rows if row.wanted and not row.problem]
    return Outcome(
        summarize(rows, tables.merged, own_copy(plan), dry_run=settings.dry_run),
        failed=any(row.problem for row in rows) or not (taken or settings.dry_run),
        next_arguments=_next_arguments(settings.bids_dir, taken),
    )


def _content(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None


def _save_plan(plan: Path, rows: Sequence[PlanRow], as_read: bytes | None) -> bytes | None:
    if _content(plan) != as_read:
        raise InputError(f"{plan} was changed while the scans were read; run this again")
    try:
        write_plan(plan, rows)
    except OSError as error:
        raise InputError(
            f"{plan}: {error.strerror}. Close it in the spreadsheet, or name another with --plan"
        ) from error
    return _content(plan)


def _brain_finder(threads: int) -> FindBrain:
    @cache
    def network() -> tuple[Model, Runtime]:
        return load_model(bundled_folder() / "brain"), Runtime("cpu", threads)

    def find_brain(head: Image) -> Image:
        return predict_brain(head, *network())[0]

    return find_brain


def _log_guesses(rows: Sequence[PlanRow], found: Sequence[Series], listed: int) -> None:
    if listed and len(rows) > listed:
        logger.info("%d series are new to the plan", len(rows) - listed)
    if len(rows) > listed and (guessed := sum(series.placed_by is Placement.FOLDER for series in found)):
        logger.warning(
            "%d image files were sorted into patients by their folders and names. Check the plan's patient and visit; "
            "--pattern says how the files are laid out",
            guessed,
        )
    if unnamed := {
        row.participant_id for row in rows[listed:] if row.wanted and row.origin.patient.startswith(UNNAMED)
    }:
        logger.warning("%d studies have no patient id or name, so each was taken for another patient", len(unnamed))
    for participants in shared_ids(rows):
        logger.warning(
            "%s have one id, but other birth dates, names or folders, and were kept apart", " and ".join(participants)
        )


def _labels(series: Series | None, receipt: Receipt | None, settings: ImportSettings) -> str:
    """--mask-labels is about the masks in this SOURCE, and is remembered."""
    remembered = receipt.mask_labels if receipt else ""
    return settings.mask_labels or remembered or series.mask_labels if series else remembered


def _with_known_problem(
    row: PlanRow, series: Series | None, receipt: Receipt | None, settings: ImportSettings
) -> PlanRow:
    """What can be told before converting, so that a dry run tells it too."""
    if series and series.damaged and row.kind is not Kind.OTHER:
        return replace(row, problem=f"{series.verdict and series.verdict.reason}; set it to other to go without it")
    if row.wanted and series is None and receipt is None:
        return replace(row, problem=NOT_AT_HAND)
    if row.wanted and row.kind is Kind.MASK:
        try:
            checked_labels(_labels(series, receipt, settings))
        except InputError as error:
            return replace(row, problem=str(error))
    return row


def _plan_tables(root: Path, rows: Sequence[PlanRow], receipts: Mapping[str, Receipt], sheet: Sheet | None) -> _Tables:
    sessions, written = planned_sessions(rows), own_tables.last_written(root)
    moved = store.moved_participants(receipts, rows)
    if moved:
        logger.warning(
            "%s: the plan gives scans other ids. Edited masks and review marks in an output folder keep the old ones",
            ", ".join(sorted(moved)),
        )
    fresh = make_tables(sessions, courses_from(sheet, sessions) if sheet else {}, written, moved)
    edits = own_tables.read_edits(root, written)
    check_edits(edits, fresh, written, moved)
    return _Tables(fresh, written, edits, own_tables.with_edits(root, fresh, written, edits))


def _convert_all(
    root: Path,
    rows: Sequence[PlanRow],
    at_hand: Mapping[str, Series],
    receipts: dict[str, Receipt],
    settings: ImportSettings,
) -> list[PlanRow]:
    """The rows, with the problem of each that failed. Updates `receipts`."""
    targets, done = store.targets(rows), list(rows)

    def convert(place: int) -> bool:
        """Whether there was anything to do."""
        row = rows[place]
        series, receipt = at_hand.get(row.token), receipts.get(row.token)
        labels = _labels(series, receipt, settings)
        try:
            if receipt and store.is_current(root, receipt, row, series):
                if row.kind is Kind.MASK:
                    receipts[row.token] = store.relabel(root, row.token, receipt, labels)
                return False
            if series is None:
                raise InputError(NOT_AT_HAND)
            if row.kind is Kind.MASK and not any(root.joinpath(*row.session).glob("anat/*.nii.gz")):
                raise InputError("its session has no image for the mask to lie on")
            receipts[row.token] = store.import_series(root, targets[row.token], row, series, receipt, labels)
        except Exception as error:
            done[place] = replace(row, problem=report_failure(where(place + FIRST_LINE, row), error))
        return True

    pool = ThreadPoolExecutor(settings.nprocs)
    try:
        for masks in (False, True):
            places = [
                place
                for place, row in enumerate(rows)
                if row.wanted and not row.problem and (row.kind is Kind.MASK) == masks
            ]
            results = track(pool.map(convert, places), len(places), "Converting")
            for number, (place, worked) in enumerate(zip(places, results), 1):
                if worked and not done[place].problem:
                    logger.info("%s (%d of %d)", Path(targets[rows[place].token]).name, number, len(places))
    finally:
        pool.shutdown(cancel_futures=True)
    return done


def _next_arguments(root: Path, taken: Sequence[PlanRow]) -> list[str]:
    if not taken:
        return []
    masks = ["--derivatives", str(root / MASKS)] if any(row.kind is Kind.MASK for row in taken) else []
    return [str(root), str(root / "derivatives" / "gliometry"), "participant", *masks]
