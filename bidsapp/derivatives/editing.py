"""What a person needs to correct a mask in ITK-SNAP or 3D Slicer: the sequences on its grid, and its colors."""

from pathlib import Path

import numpy as np
from PIL import ImageColor

from bidsapp.dataset.raw import ENDINGS
from bidsapp.derivatives.layout import SPACE_NAMES, ExamFiles, sidecar
from bidsapp.derivatives.records import ExamRecord
from bidsapp.derivatives.sidecars import write_sidecar
from bidsapp.files import fingerprint, read_json, write_file
from bidsapp.imaging.nifti import encode_image, read_grid, read_image
from bidsapp.imaging.resample import resample
from bidsapp.labels import LABEL_COLORS, LABELS

ITK_SNAP_COLORS, SLICER_COLORS = "colors_itksnap.txt", "colors_slicer.ctbl"


def write_color_tables(root: Path) -> None:
    colors = [
        (value, name, " ".join(map(str, ImageColor.getrgb(LABEL_COLORS[value])))) for name, value in LABELS.items()
    ]
    # After the color come opacity, and whether the label shows in slices and in 3D.
    snap = ['0 0 0 0 0 0 0 "Clear Label"', *(f'{value} {rgb} 1 1 1 "{name}"' for value, name, rgb in colors)]
    slicer = ["0 background 0 0 0 0", *(f"{value} {name} {rgb} 255" for value, name, rgb in colors)]
    write_file(root / ITK_SNAP_COLORS, "\n".join(["# ITK-SnAP Label Description File", *snap, ""]))
    write_file(root / SLICER_COLORS, "\n".join([f"# Color table file {SLICER_COLORS}", *slicer, ""]))


def update_aligned(bids_root: Path, files: ExamFiles, record: ExamRecord, *, wanted: bool) -> None:
    """Those of other images or another alignment are removed, wanted or not. They outlast an edit of the mask."""
    keys = {
        _aligned_path(files, name, record.reference): (name, fingerprint(record.source_hashes, matrix))
        for name, matrix in record.to_reference.items()
    }
    for path in files.record.parent.glob("*_desc-aligned_*.nii.gz"):
        if path not in keys or _key(path) != keys[path][1]:
            path.unlink()
            sidecar(path).unlink(missing_ok=True)
    for path, (name, key) in keys.items():
        if wanted and not path.exists():
            reference = record.sources[record.reference]
            image = read_image(bids_root / record.sources[name]).moved(np.array(record.to_reference[name]))
            aligned = resample(image, read_grid(bids_root / reference))
            write_file(path, encode_image(aligned, space_code=record.space_code))
            fields = {"SpatialReference": f"bids:raw:{reference}", "SkullStripped": False, "AlignmentSHA256": key}
            write_sidecar(path, "The sequence on the masks' grid.", [f"bids:raw:{record.sources[name]}"], **fields)


def _aligned_path(files: ExamFiles, name: str, reference: str) -> Path:
    *entities, suffix = ENDINGS[name].split("_")
    return files.file("_".join([*entities, f"space-{SPACE_NAMES[reference]}", "desc-aligned", f"{suffix}.nii.gz"]))


def _key(path: Path) -> str | None:
    return read_json(sidecar(path)).get("AlignmentSHA256") if sidecar(path).exists() else None
