"""Make the data set's images those that the plan asks for.

A receipt is always written before its image, and an image is moved by way of a place of its own. So after a kill at
any point the next run can tell what is done, and two rows can swap names.
"""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path

import numpy as np

from bidsapp.errors import InputError
from bidsapp.files import sha256, write_file, write_json
from bidsapp.ingest.convert import convert
from bidsapp.ingest.masks import checked_labels
from bidsapp.ingest.plan import PlanRow
from bidsapp.ingest.receipts import MASKS, Receipt, receipt_path, set_aside_path, write_receipt
from bidsapp.ingest.records import Kind, Series

logger = logging.getLogger(__name__)

NAMES = {
    Kind.T1: ("anat", "{run}T1w"),
    Kind.T1C: ("anat", "ce-gad_{run}T1w"),
    Kind.T2: ("anat", "{run}T2w"),
    Kind.FLAIR: ("anat", "{run}FLAIR"),
    Kind.ADC: ("dwi", "ADC"),
    Kind.DSC: ("perf", "dsc"),
    Kind.MASK: ("anat", "desc-tumor_dseg"),
}


def targets(rows: Sequence[PlanRow]) -> dict[str, str]:
    """For each wanted row's token, its file under the root. Several of one sequence are runs, by series number."""
    slots = defaultdict(list)
    for row in rows:
        if row.wanted and row.record:
            slots[*row.session, row.kind].append((row.record.number or 0, row.source, row.token))
    found = {}
    for (participant, session, kind), members in slots.items():
        folder, ending = NAMES[kind]
        for run, (*_, token) in zip(count(1), sorted(members)):
            name = f"{participant}_{session}_{ending.format(run=f'run-{run}_' if len(members) > 1 else '')}.nii.gz"
            path = Path(participant, session, folder, name)
            found[token] = (MASKS / path if kind is Kind.MASK else path).as_posix()
    return found


def check_plan_fits(
    root: Path, receipts: Mapping[str, Receipt], listed: Sequence[PlanRow], rows: Sequence[PlanRow]
) -> None:
    """Without the plan that made the data set, its pseudonyms would go to other patients."""
    known = {row.token for row in listed}
    sources = {row.source for row in listed if row.record is None}
    now = {row.token: row for row in rows}
    for token, receipt in receipts.items():
        row = now.get(token)
        same = row and (row.session == (receipt.participant_id, receipt.session_id) or not row.kind.imported)
        if (
            receipt.path
            and (root / receipt.path).exists()
            and not (token in known or same or (row and row.source in sources))
        ):
            raise InputError(
                f"{root / receipt.path} has no row in the plan. Pass the plan that made this data set as --plan; "
                "to take a scan out, set its sequence to other"
            )


def moved_participants(receipts: Mapping[str, Receipt], rows: Sequence[PlanRow]) -> set[str]:
    """Those who lose or gain a scan that was imported under other ids."""
    moved = set()
    for row in rows:
        receipt = receipts.get(row.token)
        if receipt and row.wanted and row.session != (receipt.participant_id, receipt.session_id):
            moved |= {row.participant_id, receipt.participant_id}
    return moved


def rearrange(root: Path, receipts: dict[str, Receipt], rows: Sequence[PlanRow], at_hand: Mapping[str, Series]) -> None:
    """Move what is already converted to where the plan now wants it, and take out the rest. Updates `receipts`."""
    wanted, by_token = targets(rows), {row.token: row for row in rows}
    for token, receipt in receipts.items():
        if receipt.path and receipt.path != wanted.get(token):
            if (root / receipt.path).exists():
                (root / receipt.path).replace(set_aside_path(root, token))
            for ending in (".json", ".tsv"):
                (root / receipt.path.replace(".nii.gz", ending)).unlink(missing_ok=True)
            receipts[token] = receipt.model_copy(update={"path": ""})
            write_receipt(root, token, receipts[token])
    for token, receipt in list(receipts.items()):
        aside = set_aside_path(root, token)
        if token in wanted and aside.exists() and not (root / wanted[token]).exists():
            row = by_token[token]
            if row.kind is not receipt.converted_as and {row.kind, receipt.converted_as} & {Kind.MASK, Kind.DSC}:
                continue  # only a new conversion can check that it is one
            place = {"path": wanted[token], "participant_id": row.participant_id, "session_id": row.session_id}
            receipts[token] = receipt.model_copy(update=place | {"kind": row.kind})
            write_receipt(root, token, receipts[token])
            _write_sidecar(root, receipts[token])
            aside.replace(root / wanted[token])
        elif token not in wanted and aside.exists() and (token not in at_hand or sha256(aside) != receipt.sha256):
            logger.warning(
                "%s is out of the plan, but was edited or has no source at hand; delete it if unwanted", aside
            )
        elif token not in wanted:
            aside.unlink(missing_ok=True)
            receipt_path(root, token).unlink()
            del receipts[token]


def is_current(root: Path, receipt: Receipt | None, row: PlanRow, series: Series | None) -> bool:
    if receipt is None or not receipt.path or not (root / receipt.path).exists():
        return False
    return series is None or (receipt.signature, receipt.converted_as) == (series.signature, row.kind)


def relabel(root: Path, token: str, receipt: Receipt, labels: str) -> Receipt:
    receipt = receipt.model_copy(update={"mask_labels": checked_labels(labels, receipt.values)})
    write_receipt(root, token, receipt)
    return receipt


def import_series(root: Path, target: str, row: PlanRow, series: Series, old: Receipt | None, labels: str) -> Receipt:
    """A file that a person edited, or put there, is never overwritten."""
    converted, path = convert(series, row.kind), root / target
    values = _label_values(converted.image.data) if row.kind is Kind.MASK else []
    receipt = Receipt(
        path=target,
        participant_id=row.participant_id,
        session_id=row.session_id,
        kind=row.kind,
        converted_as=row.kind,
        signature=series.signature,
        sha256=hashlib.sha256(converted.content).hexdigest(),
        sidecar=converted.sidecar,
        mask_labels=checked_labels(labels, values) if row.kind is Kind.MASK else "",
        values=values,
    )
    unchanged = path.exists() and old is not None and (old.path, old.sha256) == (target, receipt.sha256)
    if path.exists() and not unchanged:
        if sha256(path) not in (receipt.sha256, old and old.sha256):
            raise InputError(f"{target} was edited or put there by hand; move it away to import this scan again")
        path.unlink()
    write_receipt(root, row.token, receipt)
    _write_sidecar(root, receipt)
    if not unchanged:
        write_file(path, converted.content)
    return receipt


def prune_folders(root: Path) -> None:
    for top in (root, root / MASKS):
        for pattern in ("sub-*/ses-*/*", "sub-*/ses-*", "sub-*"):
            for folder in list(top.glob(pattern)):
                if folder.is_dir() and not any(folder.iterdir()):
                    folder.rmdir()


def _write_sidecar(root: Path, receipt: Receipt) -> None:
    path = root / receipt.path.replace(".nii.gz", ".json")
    path.parent.mkdir(parents=True, exist_ok=True)
    if receipt.sidecar and not path.exists():
        write_json(path, receipt.sidecar)


def _label_values(data: np.ndarray) -> list[int]:
    values = np.unique(data[data != 0])
    if np.abs(values - values.round().clip(0, 255)).max(initial=0) > 0.01:
        raise InputError("a mask must hold whole numbers from 0 to 255, not intensities or probabilities")
    return sorted({round(value) for value in values.tolist()} - {0})
