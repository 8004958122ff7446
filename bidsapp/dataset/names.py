"""BIDS names: subjects, sessions, entities, and the sidecars that a file inherits."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from bidsapp.errors import InputError
from bidsapp.files import read_json
from bidsapp.labels import NO_SESSION

NATIVE_SPACES = ("orig", "T1w", "T1c", "individual", "scanner")
MASK_ENDINGS = {"brain": "desc-brain_mask", "tumor": "desc-tumor_dseg"}
NOT_BIDS = "`gliometry import SOURCE BIDS_DIR` makes a BIDS data set of DICOM or NIfTI files"


def find_subjects(root: Path, labels: Sequence[str] = ()) -> list[str]:
    if not root.is_dir():
        raise InputError(f"{root}: no such folder")
    wanted = [f"sub-{label.removeprefix('sub-')}" for label in labels]
    if absent := [subject for subject in wanted if Path(subject).name != subject or not (root / subject).is_dir()]:
        raise InputError(f"{root}: no folder for {', '.join(absent)}")
    subjects = set(wanted) or set(folders(root, "sub-"))
    if not subjects:
        raise InputError(f"{root}: no sub-* folder. {NOT_BIDS}")
    return sorted(subjects)


def find_sessions(root: Path, subject: str) -> list[str]:
    """In no order of time; NO_SESSION for a subject without sessions."""
    return folders(root / subject, "ses-") or [NO_SESSION]


def imaged_sessions(root: Path, subject: str) -> list[str]:
    """Without the sessions that hold only other kinds of data, unless that is all of them."""
    sessions = find_sessions(root, subject)
    return [name for name in sessions if (session_folder(root, subject, name) / "anat").exists()] or sessions


def folders(parent: Path, prefix: str) -> list[str]:
    return [name for name in listing(parent) if name.startswith(prefix) and (parent / name).is_dir()]


def listing(folder: Path) -> list[str]:
    """The names in a folder, sorted; none if there is no such folder."""
    try:
        return sorted(path.name for path in folder.iterdir())
    except (FileNotFoundError, NotADirectoryError):
        return []


def session_folder(root: Path, subject: str, session_id: str) -> Path:
    return root / subject if session_id == NO_SESSION else root.joinpath(subject, session_id)


def anat_file(root: Path, subject: str, session_id: str, ending: str) -> Path:
    if session_id == NO_SESSION:
        return root.joinpath(subject, "anat", f"{subject}_{ending}")
    return root.joinpath(subject, session_id, "anat", f"{subject}_{session_id}_{ending}")


def session_title(subject: str, session_id: str) -> str:
    return subject if session_id == NO_SESSION else f"{subject} {session_id}"


def label_key(label: str) -> str:
    """What is left of an id after a spreadsheet and a typist: no prefix, no case, no leading zeros."""
    bare = label.strip().lower()
    bare = bare[4:] if bare.startswith(("sub-", "ses-")) else bare
    return str(int(bare)) if bare.isdecimal() else bare


def niftis(folder: Path) -> list[Path]:
    """Without the hidden companions that macOS leaves on foreign disks."""
    return [folder / name for name in listing(folder) if name.endswith((".nii", ".nii.gz")) and name[0] != "."]


def check_description(root: Path) -> None:
    path = root / "dataset_description.json"
    if not path.exists():
        raise InputError(
            f"{path} is missing, so this is not a BIDS data set; --skip-bids-validation reads it anyway. {NOT_BIDS}"
        )
    read_json(path)


def entities(path: Path) -> dict[str, Any]:
    """Of the file's name and its data type's folder."""
    from bids.layout import parse_file_entities

    return parse_file_entities(f"/{path.parent.name}/{path.name}", entities=list(known_entities().values()))


@cache
def known_entities() -> dict[str, Any]:
    from bids.layout import Config
    from bids.layout.models import Entity

    known = Config.load("derivatives").entities | Config.load("bids").entities
    # pybids looks for these two in the names of the folders.
    own = {"subject": r"[/\\]sub", "session": "_ses", "param": "_param", "seg": "_seg"}
    return known | {name: Entity(name, rf"{key}-([a-zA-Z0-9+]+)") for name, key in own.items()}


def inherited(root: Path, path: Path, extensions: str | tuple[str, ...]) -> list[Path]:
    """The sidecars that apply to a file by BIDS's inheritance principle, the most specific last."""
    parts = _name_parts(path.name)
    found = []
    for relative in reversed(path.relative_to(root).parents):
        folder = root / relative
        names = [name for name in _sidecars(folder, folder.stat().st_mtime_ns) if name.lower().endswith(extensions)]
        applying = [
            name for name in names if _name_parts(name)[-1] == parts[-1] and set(_name_parts(name)) <= set(parts)
        ]
        found += [folder / name for name in sorted(applying, key=lambda name: len(_name_parts(name)))]
    return found


def read_metadata(root: Path, path: Path) -> dict[str, Any]:
    return {key: value for sidecar in inherited(root, path, ".json") for key, value in read_json(sidecar).items()}


def _name_parts(name: str) -> list[str]:
    return name.partition(".")[0].split("_")


def _sidecars(folder: Path, changed_ns: int) -> Sequence[str]:
    """Only a data set's top folder, which is large and is asked for at every image, is worth remembering."""
    if re.match("sub-|ses-|anat$|dwi$|perf$", folder.name):
        return listing(folder)
    return _top_level_files(folder, changed_ns)


@lru_cache(16)
def _top_level_files(folder: Path, _changed_ns: int) -> tuple[str, ...]:
    return tuple(name for name in listing(folder) if "." in name)
