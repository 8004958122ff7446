"""Write exams as a BIDS data set."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from bidsapp.dataset.names import MASK_ENDINGS, anat_file
from bidsapp.files import write_file, write_json
from bidsapp.imaging.image import Image
from bidsapp.imaging.nifti import encode_image
from bidsapp.tables.write import write_table

ENDINGS = {"t1": "T1w", "t1c": "ce-gad_T1w", "t2": "T2w", "flair": "FLAIR"}


def write_description(root: Path, name: str) -> None:
    write_json(root / "dataset_description.json", {"Name": name, "BIDSVersion": "1.10.1", "DatasetType": "raw"})


def write_exam(root: Path, subject: str, session_id: str, images: Mapping[str, Image]) -> None:
    for name, image in images.items():
        write_file(anat_file(root, subject, session_id, f"{ENDINGS[name]}.nii.gz"), encode_image(image))


def write_masks(root: Path, subject: str, session_id: str, masks: Mapping[str, Image]) -> None:
    for kind, mask in masks.items():
        write_file(anat_file(root, subject, session_id, f"{MASK_ENDINGS[kind]}.nii.gz"), encode_image(mask))


def write_clinical(root: Path, subject: str | None, rows: Sequence[Mapping[str, Any]]) -> None:
    """A subject's sessions.tsv, or with None participants.tsv."""
    path = root / subject / f"{subject}_sessions.tsv" if subject else root / "participants.tsv"
    write_table(path, rows, list(dict.fromkeys(name for row in rows for name in row)))
