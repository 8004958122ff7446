"""Save a person's corrections as the ordinary edited masks, and keep the versions that they replace."""

import hashlib
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field

from bidsapp.dataset.names import MASK_ENDINGS, listing
from bidsapp.derivatives.layout import ExamFiles
from bidsapp.derivatives.locks import exclusive
from bidsapp.derivatives.masks import MaskChanged, mask_hashes
from bidsapp.errors import InputError
from bidsapp.files import sha256, write_file
from bidsapp.imaging.image import Image, canonical
from bidsapp.imaging.nifti import encode_image, read_scan
from bidsapp.labels import CAVITY, ENHANCING, NECROSIS
from bidsapp.review.exam import OpenExam, open_exam
from bidsapp.workflows.given_masks import require_in_brain

CHANGED = "The mask was changed elsewhere after you opened it."

Index = Annotated[int, Field(ge=0, strict=True)]
Run = tuple[Index, Index, Index, Index, Index]  # its first voxel in RAS order, its length to the right, and its label


class Edit(BaseModel):
    subject: str
    session: str
    versions: dict[str, str]  # the hashes of the masks that it was made on
    changes: dict[Literal["brain", "tumor"], list[Run]]


def save_edit(bids_root: Path, files: ExamFiles, edit: Edit) -> dict[str, str]:
    """All of it, or nothing. Returns the masks' hashes."""
    with exclusive(files.root, files.subject):
        if mask_hashes(files) != edit.versions:
            raise MaskChanged(CHANGED)
        exam = open_exam(bids_root, files)
        before = {kind: exam.mask(kind) for kind in {*exam.record.origins, *edit.changes}}
        after = {kind: _changed(mask, edit.changes.get(kind, []), kind) for kind, mask in before.items()}  # type: ignore[call-overload]
        changed = [
            kind for kind in ("tumor", "brain") if kind in after and (after[kind].data != before[kind].data).any()
        ]
        if changed:
            _require_usable(exam, before, after)
        return edit.versions | {kind: _replace(exam, kind, after[kind], edit.versions[kind]) for kind in changed}


def earlier_versions(files: ExamFiles) -> list[dict[str, str]]:
    """The latest first."""
    found = []
    for name in sorted(listing(_history(files)), reverse=True):
        for kind in MASK_ENDINGS:
            if match := re.fullmatch(rf"(\d{{8}}T\d{{12}}Z)_{re.escape(files.mask(kind).name)}", name):
                time = datetime.strptime(match[1], "%Y%m%dT%H%M%S%f%z")
                found.append({"kind": kind, "name": name, "until": time.isoformat()})
    return found


def version_path(files: ExamFiles, name: str) -> Path:
    if name not in [version["name"] for version in earlier_versions(files)]:
        raise InputError("There is no such version.")
    return _history(files) / name


def _history(files: ExamFiles) -> Path:
    return files.root / "review" / "history" / files.subject


def _changed(mask: Image, runs: list[Run], kind: str) -> Image:
    result = mask.with_data(mask.data.astype(np.uint8))
    voxels = canonical(result).data  # a view, so writing to it reaches the voxels in the scan's own order
    for i, j, k, length, label in runs:
        if i + length > voxels.shape[0] or j >= voxels.shape[1] or k >= voxels.shape[2]:
            raise InputError("The correction lies outside the scan.")
        if label > (CAVITY if kind == "tumor" else 1):
            raise InputError(f"The {kind} mask has no label {label}.")
        voxels[i : i + length, j, k] = label
    return result


def _require_usable(exam: OpenExam, before: dict[str, Image], after: dict[str, Image]) -> None:
    """What would fail the session is refused now, while the person can still mend it."""
    if not after["brain"].data.any():
        raise InputError("The brain mask would be empty.")
    if "tumor" not in after:
        return
    drawn = after["tumor"].data[after["tumor"].data != before["tumor"].data]
    if exam.record.reference != "t1c" and np.isin(drawn, (ENHANCING, NECROSIS)).any():
        raise InputError("Without contrast, enhancement and necrosis cannot be measured.")
    # A network's untouched mask is drawn again inside the new brain mask.
    if drawn.size or "tumor" not in exam.record.models:
        require_in_brain(after["tumor"], after["brain"], Path(exam.files.mask("tumor").name))


def _replace(exam: OpenExam, kind: str, mask: Image, seen: str) -> str:
    """The header keeps its stamp, which no longer fits the voxels. That is how every edit is known."""
    path = exam.files.mask(kind)

    def unchanged() -> None:
        if sha256(path) != seen:
            raise MaskChanged(CHANGED)

    with exclusive(exam.files.root, "review"):
        write_file(_history(exam.files) / f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}Z_{path.name}", path.read_bytes())
    stamp = read_scan(path, keep_bytes=True).description
    content = encode_image(mask, space_code=exam.record.space_code, description=stamp)
    write_file(path, content, before_replacing=unchanged)
    return hashlib.sha256(content).hexdigest()
