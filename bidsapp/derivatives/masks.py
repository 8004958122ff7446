"""The masks in the output folder. One that a person made or changed is never overwritten."""

import hashlib
import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from bidsapp.dataset.masks import Mask, encode_mask, read_mask
from bidsapp.dataset.names import MASK_ENDINGS, find_sessions, listing
from bidsapp.derivatives.layout import MASKS, ExamFiles, SubjectFiles, sidecar
from bidsapp.derivatives.records import read_record, write_record
from bidsapp.errors import InputError
from bidsapp.files import sha256, write_file
from bidsapp.labels import CAVITY, NO_SESSION, Origin

logger = logging.getLogger(__name__)


class MaskChanged(InputError):
    """Someone saved a mask while its exam was being worked on."""


def read_saved(path: Path, kind: str) -> Mask:
    mask = read_mask(path, kind)
    if kind == "tumor" and mask.image.data.max() > CAVITY:
        raise InputError(f"{path}: it has label {mask.image.data.max()}, but tumor labels are 1 to 4")
    return mask if mask.origin else replace(mask, origin=Origin.EDITED)


def mask_hashes(files: ExamFiles) -> dict[str, str]:
    return {kind: sha256(path) for kind in MASKS if (path := files.mask(kind)).exists()}


def write_masks(
    files: ExamFiles, masks: Mapping[str, Mask], kept: Collection[str], space_code: int, seen: Mapping[str, str]
) -> dict[str, str]:
    """Write all but the `kept` ones, if the files still have the hashes that were `seen`. Returns their new hashes.

    A mask on disk that `masks` has no successor for is a network's, of images that are no longer this session's.
    """
    contents = {kind: encode_mask(mask, space_code) for kind, mask in masks.items() if kind not in kept}
    hashes = {kind: seen[kind] for kind in masks if kind not in contents}
    for kind in MASKS:
        path = files.mask(kind)

        def unchanged(path: Path = path, expected: str | None = seen.get(kind)) -> None:
            if (sha256(path) if path.exists() else None) != expected:
                raise MaskChanged(f"{path} keeps changing while it is read; run again once it is saved")

        if kind in contents:
            write_file(path, contents[kind], before_replacing=unchanged)
            hashes[kind] = hashlib.sha256(contents[kind]).hexdigest()
        else:
            unchanged()
            if kind not in masks:
                sidecar(path).unlink(missing_ok=True)
                path.unlink(missing_ok=True)
    return {kind: hashes[kind] for kind in MASKS if kind in hashes}


def stray_masks(files: ExamFiles) -> list[str]:
    """Images beside the masks that bear a mask's name, but not exactly, as an editor's "Save as" leaves them."""
    own = {files.mask(kind).name for kind in MASKS}
    return [
        name
        for name in listing(files.record.parent)
        if name.endswith((".nii", ".nii.gz", ".nrrd", ".mha")) and name not in own and name[0] != "."
        if "_space-" not in name and any(ending in name for ending in MASK_ENDINGS.values())
    ]


def refuse_unzipped_edits(files: ExamFiles) -> None:
    """A `.nii` beside the `.nii.gz` is harmless while it says the same."""
    for kind in MASKS:
        path = files.mask(kind)
        if (unzipped := path.with_suffix("")).exists():
            edit = read_saved(unzipped, kind)
            same = path.exists() and np.array_equal(edit.image.data, read_saved(path, kind).image.data)
            if edit.origin == Origin.EDITED and not same:
                raise InputError(
                    f"{unzipped} is an edit, but only {path.name} is measured; save it under that name, or delete it"
                )


def persons_masks(files: ExamFiles) -> list[str]:
    """The kinds of mask here that were edited or supplied."""
    found = []
    for kind in MASKS:
        if files.mask(kind).exists():
            try:
                by_model = read_saved(files.mask(kind), kind).origin == Origin.MODEL
            except InputError:
                by_model = False
            if not by_model:
                found.append(kind)
    return found


def orphans(files: SubjectFiles, sessions: list[str]) -> list[ExamFiles]:
    """The exams in the output folder that are no longer among the subject's `sessions`."""
    exams = [files.exam(name) for name in {*find_sessions(files.root, files.subject), NO_SESSION} - set(sessions)]
    return sorted((exam for exam in exams if exam.record.parent.is_dir()), key=lambda exam: exam.session_id)


def adopt_masks(files: ExamFiles, image_hash: str, candidates: Sequence[ExamFiles]) -> None:
    """A renamed session takes along the masks that a person made of its very image."""
    for old in candidates:
        if (record := read_record(old)) is None or record.drawn_on != image_hash:
            continue
        for kind in persons_masks(old):
            if kind in persons_masks(files):
                if read_saved(old.mask(kind), kind).origin == Origin.EDITED:
                    raise InputError(f"{old.mask(kind)} and {files.mask(kind)} are masks of one image; remove one")
                continue
            files.record.parent.mkdir(parents=True, exist_ok=True)
            if not files.record.exists():
                write_record(files, replace(record, error="renamed"))
            old.mask(kind).replace(files.mask(kind))
            logger.warning("%s has the image of %s, and takes over its %s mask", files.title, old.title, kind)
