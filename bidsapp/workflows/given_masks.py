"""Which of an exam's masks are already there: edited, supplied, or drawn by an earlier run."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from bidsapp.dataset.masks import Mask, absent_tissues, placed
from bidsapp.dataset.supplied import SuppliedFile, SuppliedMasks
from bidsapp.derivatives.layout import MASKS, ExamFiles
from bidsapp.derivatives.masks import read_saved
from bidsapp.derivatives.records import ExamInputs, ExamRecord, SuppliedFrom
from bidsapp.errors import InputError
from bidsapp.files import sha256
from bidsapp.imaging.image import Image
from bidsapp.imaging.nifti import require_content
from bidsapp.labels import Origin
from bidsapp.measure.quality import outside_brain_ml

MAX_OUTSIDE_SHARE, MAX_OUTSIDE_ML = 0.1, 0.1


@dataclass(frozen=True)
class Offer:
    """What --derivatives holds for one exam."""

    folders: SuppliedMasks | None = None
    files: Mapping[str, SuppliedFile] = field(default_factory=dict)

    def described(self) -> dict[str, SuppliedFrom]:
        found = {}
        for kind, file in self.files.items():
            require_content(file.path)
            found[kind] = {"SuppliedFile": file.path.name, "SuppliedSHA256": sha256(file.path)}
            if kind == "tumor" and self.folders:
                scheme = self.folders.labelling(file).scheme
                found[kind] |= {"SuppliedLabels": str(scheme), "SuppliedLabelsFrom": scheme.source}
        return found


@dataclass
class Given:
    masks: dict[str, Mask] = field(default_factory=dict)  # on the reference's grid
    paths: dict[str, Path] = field(default_factory=dict)  # where each was read
    kept: set[str] = field(default_factory=set)  # those that stay on disk as they are
    supplied_from: dict[str, SuppliedFrom] = field(default_factory=dict)

    def keep(self, kind: str, path: Path, mask: Mask) -> None:
        self.masks[kind], self.paths[kind] = mask, path
        self.kept.add(kind)


def persons_masks(files: ExamFiles, previous: ExamRecord, inputs: ExamInputs, offer: Offer, head: Image) -> Given:
    """An edit goes before a supplied mask, and that before one that was supplied to an earlier run."""
    given = Given()
    same_scan = previous.drawn_on in ("", inputs.source_hashes.get(inputs.reference, previous.drawn_on))
    for kind in MASKS:
        path, before = files.mask(kind), previous.supplied_from.get(kind, {})
        saved = read_saved(path, kind) if path.exists() else None
        file, offered = offer.files.get(kind), None
        edited = saved is not None and saved.origin == Origin.EDITED
        # An edit of the very mask that is still supplied is a correction of it.
        corrects_it = edited and before.get("SuppliedSHA256") == inputs.offered.get(kind, {}).get("SuppliedSHA256")
        if file and offer.folders and not corrects_it:
            offered = offer.folders.read(file, kind, head, inputs.phase, contrast=inputs.reference == "t1c")
            before = inputs.offered[kind]

        if saved and edited:
            mask = placed(saved, path, head, same_scan=same_scan)
            if file and offered and not np.array_equal(offered.image.data, mask.image.data):
                raise InputError(
                    f"{path} was edited, and differs from the newly supplied {file.path}; remove one of them"
                )
            never_drawn = {*mask.unknown, *previous.unknown_as_drawn} if kind == "tumor" else set()
            unknown = absent_tissues(never_drawn, mask.image)
            # Whoever edits a mask vouches for it, but not for a FLAIR abnormality that no image shows.
            if "flair" in never_drawn - set(unknown) and not {"t2", "flair"} & set(inputs.sources):
                unknown = ("flair", *unknown)
            given.keep(kind, path, replace(mask, unknown=unknown))
        elif file and offered:
            given.masks[kind], given.paths[kind] = offered, file.path
        elif saved and (saved.origin == Origin.SUPPLIED or kind in inputs.offered):
            mask = placed(saved, path, head, same_scan=same_scan)
            given.keep(kind, path, replace(mask, notes=(*previous.mask_notes.get(kind, ()), *mask.notes)))
        else:
            continue
        if before:
            given.supplied_from[kind] = before
    return given


def require_in_brain(tumor: Image, brain: Image, path: Path) -> list[str]:
    """Voxels that were flipped under an unchanged header land partly outside the brain. Less of that is a warning."""
    outside_ml, whole_ml = outside_brain_ml(tumor, brain)
    if outside_ml > max(MAX_OUTSIDE_SHARE * whole_ml, MAX_OUTSIDE_ML):
        raise InputError(
            f"{path}: {outside_ml:.1f} of its {whole_ml:.1f} mL lie outside the brain mask. Its voxels may be flipped "
            "against its header; if the tumor is really there, widen the brain mask"
        )
    return [f"{outside_ml:.1f} mL of the tumor mask lie outside the brain"] if outside_ml > MAX_OUTSIDE_ML else []
