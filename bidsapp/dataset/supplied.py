"""Masks that were made elsewhere: finding them, and reading their numbers as tissues."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from bidsapp.dataset.label_schemes import HOW_TO_SAY, SCHEMES, LabelScheme, parse_scheme, read_label_table
from bidsapp.dataset.masks import Mask, labels_in, placed, read_mask
from bidsapp.dataset.names import (
    NATIVE_SPACES,
    entities,
    find_sessions,
    folders,
    inherited,
    label_key,
    niftis,
    session_folder,
)
from bidsapp.errors import InputError
from bidsapp.imaging.image import Image
from bidsapp.labels import ENHANCING, NO_SESSION, Origin, Phase
from bidsapp.measure.quality import label_brightness
from bidsapp.tables.read import SUFFIXES

MASKS_TO_INFER_FROM = 100
BRIGHT = 1.25  # times the head's level on the post-contrast T1; only enhancement and blood are


@dataclass(frozen=True)
class SuppliedFile:
    path: Path
    root: Path


@dataclass(frozen=True)
class Labelling:
    """How one tumor mask's numbers are read."""

    scheme: LabelScheme
    inferred: bool = False  # nobody stated it, so the scan must bear it out
    faults: Mapping[int, InputError] = field(default_factory=dict)  # numbers whose names are not understood


class SuppliedMasks:
    """Derivatives folders. The first that has a mask for a session wins."""

    def __init__(self, roots: Sequence[Path], mask_labels: str | None = None, output_dir: Path | None = None) -> None:
        for root in roots:
            if next(_mask_files(root, folders(root, "sub-")), None) is None:
                raise InputError(f"{root}: no *_desc-tumor_dseg or *_desc-brain_mask image in its sub-* folders")
        # Edits in the output folder are found anyway.
        self.roots = [root for root in roots if output_dir is None or root.resolve() != output_dir.resolve()]
        self._stated = parse_scheme(mask_labels) if mask_labels else None
        self._inferred: dict[Path, LabelScheme | None] = {}

    def require_sessions(self, bids_root: Path, subjects: Sequence[str] | None) -> None:
        """A mask that matches no session would be passed over, and the network's measured in its place."""
        wanted = None if subjects is None else set(map(label_key, subjects))
        for root in self.roots:
            names = [name for name in folders(root, "sub-") if wanted is None or label_key(name) in wanted]
            for path in _mask_files(root, names):
                subject, *middle, _, _ = path.relative_to(root).parts if path.parent.name == "anat" else ("", "", "")
                session_id = middle[0] if middle else NO_SESSION
                stem = f"{subject}_" if session_id == NO_SESSION else f"{subject}_{session_id}_"
                known = (bids_root / subject).is_dir() and session_id in find_sessions(bids_root, subject)
                if not subject or not known or not path.name.startswith(stem):
                    raise InputError(
                        f"{path}: it matches no session of {bids_root}. Its folders and its name must spell the "
                        "subject and the session as that data set does; or choose subjects with --participant-label"
                    )

    def find(self, subject: str, session_id: str, kind: str) -> SuppliedFile | None:
        for root in self.roots:
            folder = session_folder(root, subject, session_id) / "anat"
            paths = [path for path in niftis(folder) if _kind(path) == kind]
            if len(paths) > 1:
                raise InputError(f"{folder}: more than one {kind} mask: {', '.join(path.name for path in paths)}")
            if paths:
                return SuppliedFile(paths[0], root)
        return None

    def near_misses(self, subject: str, session_id: str) -> list[str]:
        """Files that may be meant as the tumor mask, but are not named as one."""
        paths = [path for root in self.roots for path in niftis(session_folder(root, subject, session_id) / "anat")]
        return [path.name for path in paths if not _kind(path) and ("seg" in path.name or "tumo" in path.name.lower())]

    def stated_labelling(self, file: SuppliedFile) -> Labelling | None:
        """By --mask-labels or by a table, and with no image read."""
        tables = inherited(file.root, file.path, SUFFIXES)
        if not tables:
            return Labelling(self._stated) if self._stated else None
        if len(tables) > 1 and tables[-1].with_suffix("") == tables[-2].with_suffix(""):
            raise InputError(f"{tables[-1]} and {tables[-2].name} both exist, and only one can count")
        scheme, faults = read_label_table(tables[-1])
        if self._stated is None:
            return Labelling(scheme, faults=faults)
        for number, label in self._stated.meanings.items():
            if scheme.meanings.get(number, label) != label:
                raise InputError(f"{tables[-1]} says {scheme}, but --mask-labels says {self._stated}")
        return Labelling(self._stated)

    def labelling(self, file: SuppliedFile) -> Labelling:
        if stated := self.stated_labelling(file):
            return stated
        if file.root not in self._inferred:
            self._inferred[file.root] = _infer_for_folder(file.root)
        if (scheme := self._inferred[file.root]) is None:
            raise InputError(
                f"{file.path}: no mask in its folder has a label 3 or 4, so the numbers are in doubt; {HOW_TO_SAY}"
            )
        return Labelling(scheme, inferred=True)

    def read(self, file: SuppliedFile, kind: str, head: Image, phase: Phase | None, *, contrast: bool = True) -> Mask:
        """On the head's grid, in gliometry's labels. `contrast` says whether the head is a post-contrast T1."""
        mask = placed(read_mask(file.path, kind), file.path, head)
        if kind == "brain":
            # An untouched copy of the network's mask is still the network's.
            return replace(mask, origin=Origin.MODEL if mask.origin == Origin.MODEL else Origin.SUPPLIED)
        if mask.origin in (Origin.MODEL, Origin.SUPPLIED):
            return mask
        labelling = self.labelling(file)
        if labelling.inferred:
            _check_inferred(file.path, mask, labelling.scheme, head if contrast else None, phase)
        return relabelled(mask, labelling, file.path)


def relabelled(mask: Mask, labelling: Labelling, name: object) -> Mask:
    scheme = labelling.scheme
    for number in sorted(labels_in(mask.image) - set(scheme.meanings)):
        raise labelling.faults.get(number) or InputError(f"{name}: label {number} has no meaning in {scheme.source}")
    lookup = np.array([scheme.meanings.get(number, 0) for number in range(256)], np.uint8)
    notes = mask.notes
    if any(number != label for number, label in scheme.meanings.items()):
        notes += (f"its labels were read as {scheme} ({scheme.source})",)
    return Mask(mask.image.with_data(lookup[mask.image.data]), Origin.SUPPLIED, tuple(scheme.lacking), notes)


def infer_scheme(numbers: set[int]) -> LabelScheme | None:
    """None where masks with these numbers could be HD-GLIO's, or plain masks of any one tissue."""
    if 3 in numbers or not numbers:
        return SCHEMES["gliometry"]
    return SCHEMES["brats2021"] if 4 in numbers else None


def _infer_for_folder(root: Path) -> LabelScheme | None:
    paths = [path for path in _mask_files(root, folders(root, "sub-")) if _kind(path) == "tumor"]
    unstated = [path for path in paths[:: len(paths) // MASKS_TO_INFER_FROM + 1] if not inherited(root, path, SUFFIXES)]
    numbers: set[int] = set()
    for path in unstated:
        with suppress(InputError):  # that session fails by itself
            mask = read_mask(path, "tumor")
            numbers |= {3} if mask.origin in (Origin.MODEL, Origin.SUPPLIED) else labels_in(mask.image)
        if 3 in numbers:
            break
    return infer_scheme(numbers) if unstated else None


def _check_inferred(path: Path, mask: Mask, scheme: LabelScheme, t1c: Image | None, phase: Phase | None) -> None:
    """A folder may mix schemes, so each mask is held against its scan and its time point."""
    numbers = labels_in(mask.image)
    brightness = label_brightness(t1c, mask.image) if t1c else {}
    enhancing = next(number for number, label in scheme.meanings.items() if label == ENHANCING)
    brighter = [number for number, level in brightness.items() if level > max(BRIGHT, brightness.get(enhancing, 0))]
    doubt = None
    if numbers == {1}:
        doubt = "it has only label 1, which could be any tissue"
    elif numbers - set(scheme.meanings):
        doubt = f"label {min(numbers - set(scheme.meanings))} has no meaning"
    elif enhancing == 4 and 4 in numbers and (phase == Phase.AFTER or (phase is None and brightness.get(4, 0) <= 1)):
        doubt = "label 4 could be a cavity, or enhancing tumor as in BraTS"
    elif enhancing == 3 and 4 in numbers and 3 not in numbers and phase == Phase.BEFORE:
        doubt = "label 4 would be a cavity, but the scan precedes surgery"
    elif brighter:
        doubt = f"label {brighter[0]} is the one that looks like enhancement, where {enhancing} is expected"
    if doubt:
        raise InputError(f"{path}: {doubt}. Add a dseg.tsv, or {HOW_TO_SAY}")


def _mask_files(root: Path, subjects: Sequence[str]) -> Iterator[Path]:
    for subject in subjects:
        for path in sorted((root / subject).rglob("sub-*.nii*")):
            if _kind(path):
                yield path


def _kind(path: Path) -> str | None:
    """`brain` or `tumor`, for a mask in the scan's own space."""
    if not path.name.endswith(("_mask.nii", "_mask.nii.gz", "_dseg.nii", "_dseg.nii.gz")):
        return None
    found = entities(path)
    if "subject" not in found or found.get("space", NATIVE_SPACES[0]) not in NATIVE_SPACES:
        return None
    if found["suffix"] == "mask":
        return "brain" if found.get("desc") == "brain" else None
    return "tumor" if found.get("desc") == "tumor" or found.get("seg", "").startswith("tumor") else None
