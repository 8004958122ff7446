"""What is written beside an exam's masks: sidecars and transforms."""

from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np

from bidsapp import __version__
from bidsapp.derivatives.layout import FORMAT_VERSION, MASKS, ExamFiles, sidecar
from bidsapp.derivatives.records import ExamRecord
from bidsapp.files import write_file, write_json
from bidsapp.imaging.transforms import itk_text
from bidsapp.labels import SEQUENCES


def write_transforms(files: ExamFiles, source: str, target: str, source_to_target: np.ndarray) -> None:
    write_file(files.transform(source, target), itk_text(source_to_target))
    write_file(files.transform(target, source), itk_text(np.linalg.inv(source_to_target)))


def remove_dependent_files(files: ExamFiles) -> None:
    """What would go stale with new masks."""
    stale = [files.transform(*pair) for pair in permutations(SEQUENCES, 2)]
    for kind in MASKS:
        for path in files.record.parent.glob(files.mask(kind, "*").name):
            stale += [path, sidecar(path)]
    for path in stale:
        path.unlink(missing_ok=True)


def remove_session_transforms(files: ExamFiles, but_to: str | None) -> None:
    """Those to a session that is no longer the subject's first."""
    kept = {files.transform(files.session_id, but_to), files.transform(but_to, files.session_id)} if but_to else set()
    for path in set(files.record.parent.glob("*_from-ses*_to-ses*_xfm.txt")) - kept:
        path.unlink()


def write_sidecar(path: Path, description: str, sources: list[str], **fields: Any) -> None:
    """The JSON file beside a derivative. `sources` are BIDS URIs."""
    made_by = {"SoftwareName": "gliometry", "SoftwareVersion": __version__, "FormatVersion": FORMAT_VERSION}
    write_json(sidecar(path), {"Description": description, "Sources": sources, **fields, **made_by})


def own_uri(files: ExamFiles, path: Path) -> str:
    return f"bids::{path.relative_to(files.root).as_posix()}"


def write_exam_sidecars(files: ExamFiles, record: ExamRecord) -> None:
    reference = f"bids:raw:{record.sources[record.reference]}"
    used = [f"bids:raw:{record.sources[name]}" for name in record.to_reference]
    kinds: dict[str, tuple[str, list[str], dict[str, Any]]] = {
        "brain": ("Brain mask.", [reference], {"Type": "Brain"}),
        "tumor": ("Tumor labels; dseg.tsv names them.", used, {}),
    }
    for kind, origin in record.origins.items():
        description, sources, fields = kinds[kind]
        fields |= record.supplied_from.get(kind, {})
        if kind in record.models:
            fields |= {"Model": record.models[kind], "Device": record.device}
        if kind == "tumor" and record.unknown:
            fields["UnknownTissues"] = record.unknown
        write_sidecar(files.mask(kind), description, sources, SpatialReference=reference, Origin=origin, **fields)
    description = "The brain at 1.5 mm and 8 bits, for reports and for aligning sessions."
    write_sidecar(files.preview, description, [reference], SkullStripped=True)
    if files.flair_preview.exists():
        flair = f"bids:raw:{record.sources['flair']}"
        write_sidecar(files.flair_preview, "The FLAIR on the preview's grid, for reports.", [flair], SkullStripped=True)
    else:
        sidecar(files.flair_preview).unlink(missing_ok=True)
