"""Saved, edited and supplied masks.

Each mask that gliometry writes carries a stamp in its header: who drew it, and a hash of its voxels. A mask that
does not fit its stamp was edited. That needs no second file, so no kill between two writes can confuse it.
"""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bidsapp.dataset.exams import inherited, niftis
from bidsapp.derivatives.layout import FORMAT_VERSION, ExamFiles, sidecar
from bidsapp.errors import InputError
from bidsapp.files import write_file
from bidsapp.imaging.image import Image, volume_ml
from bidsapp.imaging.nifti import encode_image, read_scan
from bidsapp.imaging.resample import resample_labels
from bidsapp.labels import CAVITY, ENHANCING, FLAIR, LABELS, NECROSIS
from bidsapp.tables.read import read_table

STAMP = re.compile(r"gliometry \d+ (model|supplied) (\w+)")
PATTERNS = {"brain": ["*desc-brain_mask"], "tumor": ["*desc-tumor_dseg", "*seg-tumor*_dseg"]}
NATIVE_SPACES = ("orig", "T1w", "T1c", "individual", "scanner")
LABEL_WORDS = (
    (r"^(background|bg|clear label|none)$", 0),
    (r"cavit|resect|^rc$", CAVITY),
    (r"flair|o?edema|hyperintens|infiltrat|^(ed|snfh|t2)$", FLAIR),
    (r"necro|non.?enhanc|^(ncr|netc?|nc|ncr.?net)$", NECROSIS),
    (r"enhanc|^(et|ce)$", ENHANCING),
)


@dataclass(frozen=True)
class Mask:
    image: Image
    origin: str  # model, supplied or edited
    notes: tuple[str, ...] = ()


def write_mask(path: Path, mask: Mask, space_code: int) -> None:
    stamp = f"gliometry {FORMAT_VERSION} {mask.origin} {_digest(mask.image.data)}"
    write_file(path, encode_image(mask.image, space_code=space_code, description=stamp))


def write_exam_masks(files: ExamFiles, masks: Mapping[str, Mask], space_code: int) -> None:
    """An edited mask is neither overwritten nor removed."""
    for kind, mask in masks.items():
        if mask.origin != "edited":
            write_mask(files.mask(kind), mask, space_code)
    path = files.mask("tumor")
    if "tumor" not in masks and path.exists() and read_saved(path, "tumor").origin != "edited":
        # It came from a post-contrast image that is no longer this session's.
        sidecar(path).unlink(missing_ok=True)
        path.unlink()


def read_saved(path: Path, kind: str) -> Mask:
    """A mask in the output folder."""
    image, origin = _read(path, kind)
    if kind == "tumor" and image.data.max() > CAVITY:
        raise InputError(f"{path}: it has label {image.data.max()}, but tumor labels are 1 to 4")
    return Mask(image, origin or "edited")


def require_masks(root: Path) -> None:
    patterns = [
        f"{folder}/anat/sub-{name}.nii*"
        for folder in ("sub-*", "sub-*/ses-*")
        for names in PATTERNS.values()
        for name in names
    ]
    if not any(next(root.glob(pattern), None) for pattern in patterns):
        raise InputError(f"{root}: no *_desc-tumor_dseg or *_desc-brain_mask image in its sub-* folders")


def find_supplied(roots: Sequence[Path], files: ExamFiles, kind: str) -> list[Path]:
    """The supplied mask, then its label table if it has one. The first data set that has a mask wins."""
    for root in roots:
        if root.resolve() == files.root.resolve():
            continue  # edits in the output folder are found anyway
        folder = root / files.mask(kind).parent.relative_to(files.root)
        paths = sorted({path for pattern in PATTERNS[kind] for path in niftis(folder, f"sub-{pattern}")})
        paths = [path for path in paths if set(re.findall(r"_space-([^_]+)", path.name)) <= set(NATIVE_SPACES)]
        if len(paths) > 1:
            raise InputError(f"{folder}: more than one {kind} mask: {', '.join(path.name for path in paths)}")
        if paths:
            return paths + (inherited(root, paths[0], ".tsv")[-1:] if kind == "tumor" else [])
    return []


def given_mask(saved: Path, supplied: list[Path], kind: str, reference: Image, phase: str | None) -> Mask | None:
    """The mask that takes the network's place, on the reference grid: one edited in place, or else a supplied one."""
    offered = read_supplied(supplied, kind, reference, phase) if supplied else None
    if not saved.exists() or (mask := read_saved(saved, kind)).origin != "edited":
        return offered
    mask = _placed(mask, saved, reference)
    if offered and not np.array_equal(offered.image.data, mask.image.data):
        raise InputError(f"{saved} was edited, and differs from the supplied {supplied[0]}; remove one of them")
    return mask


def _digest(data: np.ndarray) -> str:
    return hashlib.sha256(data.astype(np.uint8, copy=False).tobytes("F")).hexdigest()[:24]


def _read(path: Path, kind: str) -> tuple[Image, str | None]:
    """The voxels, and who drew them: `edited` for a broken stamp, None for no stamp."""
    scan = read_scan(path, keep_bytes=True)
    values = scan.image.data
    labels = values if values.dtype == np.uint8 else np.rint(values).clip(0, 255).astype(np.uint8)
    if labels is not values and np.abs(values - labels).max() > 0.01:
        raise InputError(f"{path}: a mask must hold whole numbers from 0 to 255, not intensities or probabilities")
    if kind == "brain" and not labels.any():
        raise InputError(f"{path}: the brain mask is empty")
    stamp = STAMP.fullmatch(scan.description)
    origin = None if not stamp else stamp[1] if stamp[2] == _digest(labels) else "edited"
    return scan.image.with_data(labels > 0 if kind == "brain" else labels), origin


def read_supplied(paths: list[Path], kind: str, reference: Image, phase: str | None) -> Mask:
    path, *table = paths
    image, origin = _read(path, kind)
    # An untouched copy of the network's mask keeps the network's limits.
    mask = _placed(Mask(image, "model" if origin == "model" else "supplied"), path, reference)
    if kind == "brain":
        return mask
    present = set(np.unique(image.data[image.data > 0]).tolist())
    meanings, notes = {value: value for value in LABELS.values()}, mask.notes
    if table:
        meanings = _meanings(table[0], present)
    elif origin is None and CAVITY in present and ENHANCING not in present:
        # Older BraTS masks have no 3, and their 4 is enhancing; in ours, 4 is the cavity.
        head = reference.data
        bright = np.median(head[mask.image.data == CAVITY]) > np.median(head[head > head.mean()])
        if phase == "after" or (phase is None and not bright):
            raise InputError(f"{path}: label 4 could be a cavity, or enhancing tumor as in BraTS; add a dseg.tsv")
        meanings[CAVITY] = ENHANCING
        notes += (f"{path.name}: label 4 was read as enhancing tumor, as in older BraTS masks",)
    if unknown := present - set(meanings):
        raise InputError(f"{path}: label {min(unknown)} has no meaning in {table[0] if table else 'a dseg.tsv'}")
    lookup = np.array([meanings.get(value, 0) for value in range(256)], np.uint8)
    return Mask(mask.image.with_data(lookup[mask.image.data]), mask.origin, notes)


def _meanings(path: Path, present: set[int]) -> dict[int, int]:
    meanings = {}
    for row in read_table(path, ["index", "name"]).rows:
        if (index := row.number("index")) in present:
            name = row.required("name").lower()
            label = next((label for words, label in LABEL_WORDS if re.search(words, name)), None)
            if label is None:
                raise row.error("name", f"which is none of {', '.join(LABELS)} and background")
            meanings[int(index or 0)] = label
    return meanings


def _placed(mask: Mask, path: Path, reference: Image) -> Mask:
    if mask.image.grid.matches(reference.grid):
        return Mask(reference.with_data(mask.image.data), mask.origin)
    placed = resample_labels(mask.image, reference.grid)
    before, after = volume_ml(mask.image), volume_ml(placed)
    if abs(after - before) > 0.25 * before + 0.1:
        raise InputError(f"{path}: only {after:.1f} of its {before:.1f} mL fall on the scan; is it in another space?")
    note = f"{path.name} lay on another grid, and was placed by its affine: {before:.2f} -> {after:.2f} mL"
    return Mask(placed, mask.origin, (note,) if abs(after - before) > 1e-3 else ())
