"""Find a subject's exams in a BIDS data set, and choose one image for each sequence."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from bids.layout import Config, parse_file_entities

from bidsapp.errors import InputError
from bidsapp.files import read_json
from bidsapp.imaging.nifti import read_grid
from bidsapp.labels import SEQUENCE_TITLES

SUFFIXES = {"t1c": "T1w", "t1": "T1w", "t2": "T2w", "flair": "FLAIR"}
FILTER_KEYS = {"t1c": "t1c", "t1ce": "t1c", "t1w": "t1", "t1": "t1", "t2w": "t2", "t2": "t2", "flair": "flair"}
ENTITY_NAMES = {"ce": "ceagent", "acq": "acquisition", "rec": "reconstruction", "ses": "session", "sub": "subject"}
NO_CONTRAST = re.compile(
    r"(pre|non?|without|wo|un)(gad|gd|con|ce$|enh)|pre$|^(none|no|nil|na|native?|plain|off|false|0)$"
)
CONTRAST_ACQUISITION = re.compile(r"gad|^gd|gd$|contrast|post(?!op|surg|rt|rad|tr|er)|^(t1w?|mprage|3d|ax)*(ce?|km)$")
WHOLE_BRAIN_MM = 110  # a field of view with a shorter side is a slab

Filters = Mapping[str, Mapping[str, Any]]


@dataclass(frozen=True)
class Exam:
    subject: str  # "sub-01"
    session: str | None  # "ses-02"; None in a data set without sessions
    images: dict[str, Path]
    notes: tuple[str, ...] = ()

    @property
    def reference(self) -> str:
        """The sequence on whose grid the masks lie."""
        return next(name for name in SUFFIXES if name in self.images)


def find_subjects(root: Path, labels: Sequence[str] = ()) -> list[str]:
    if not root.is_dir():
        raise InputError(f"{root}: no such folder")
    wanted = [f"sub-{label.removeprefix('sub-')}" for label in labels]
    if absent := [subject for subject in wanted if Path(subject).name != subject or not (root / subject).is_dir()]:
        raise InputError(f"{root}: no folder for {', '.join(absent)}")
    subjects = set(wanted) or {path.name for path in root.glob("sub-*") if path.is_dir()}
    if not subjects:
        raise InputError(f"{root}: no sub-* folder")
    return sorted(subjects)


def find_sessions(root: Path, subject: str) -> list[str | None]:
    """In no order of time."""
    sessions: list[str | None] = [path.name for path in sorted((root / subject).glob("ses-*")) if path.is_dir()]
    return sessions or [None]


def imaged_sessions(root: Path, subject: str) -> list[str | None]:
    """Without the sessions that hold only other kinds of data, unless that is all of them."""
    sessions = find_sessions(root, subject)
    return [name for name in sessions if (root / subject / (name or "") / "anat").exists()] or sessions


def check_description(root: Path) -> None:
    path = root / "dataset_description.json"
    if not path.exists():
        raise InputError(f"{path} is missing, so this is not a BIDS data set; --skip-bids-validation reads it anyway")
    read_json(path)


def read_filters(path: Path | None) -> Filters:
    """fMRIPrep's filter file, with `t1c` as one more key. Keys for other kinds of data are passed over."""
    filters = {}
    for key, query in (read_json(path) if path else {}).items():
        if key.lower() in FILTER_KEYS:
            if not isinstance(query, dict):
                raise InputError(f"{path}: {key} must hold an object of entities and values")
            query = {ENTITY_NAMES.get(name, name): value for name, value in query.items()}
            if unknown := set(query) - set(_config().entities):
                raise InputError(f"{path}: {', '.join(sorted(unknown))} is not a BIDS entity")
            filters[FILTER_KEYS[key.lower()]] = query
    if path and not filters:
        raise InputError(f"{path}: none of the keys t1c, t1w, t2w and flair")
    return filters


def find_exam(root: Path, subject: str, session: str | None, filters: Filters) -> Exam:
    folder = root / subject / (session or "") / "anat"
    found = {path: entities(root, path) for path in niftis(folder, "sub-*")}
    images: dict[str, Path] = {}
    notes = []
    for sequence, suffix in SUFFIXES.items():
        query = {"suffix": suffix, "part": [None, "mag"]} | dict(filters.get(sequence, {}))
        paths = [path for path in found if _matches(found[path], query) and path not in images.values()]
        plain = [path for path in paths if not _has_contrast(root, path, found[path])]
        if sequence == "t1c":
            # A filter that names an image is the user's word on what it is.
            named = set(filters.get(sequence, {})) - {"suffix", "datatype", "extension", "session", "subject", "part"}
            paths = [path for path in paths if path not in plain] or (paths if named else [])
        else:
            paths = plain or (paths if sequence != "t1" else [])
        if len(paths) > 1:
            paths.sort(key=lambda path: _preference(path, found[path]), reverse=True)
            others = ", ".join(path.name for path in paths[1:])
            notes.append(f"{SEQUENCE_TITLES[sequence]}: chose {paths[0].name} over {others}")
        if paths:
            images[sequence] = paths[0]
    if not images:
        raise InputError(f"{folder}: no T1w, T2w or FLAIR image{' that the filter file allows' if filters else ''}")
    return Exam(subject, session, images, tuple(notes))


def niftis(folder: Path, stem: str) -> list[Path]:
    return sorted([*folder.glob(f"{stem}.nii"), *folder.glob(f"{stem}.nii.gz")])


def entities(root: Path, path: Path) -> dict[str, Any]:
    return parse_file_entities(f"/{path.relative_to(root).as_posix()}", entities=list(_config().entities.values()))


def inherited(root: Path, path: Path, extension: str) -> list[Path]:
    """The sidecars that apply to a file by BIDS's inheritance principle, the most specific last."""
    *pairs, suffix = path.name.split(".")[0].split("_")
    found = []
    for folder in reversed(path.relative_to(root).parents):
        candidates = sorted((root / folder).glob(f"*{suffix}{extension}"), key=lambda other: len(other.name))
        found += [other for other in candidates if set(other.name.split(".")[0].split("_")) <= {*pairs, suffix}]
    return found


def read_metadata(root: Path, path: Path) -> dict[str, Any]:
    return {key: value for sidecar in inherited(root, path, ".json") for key, value in read_json(sidecar).items()}


@cache
def _config() -> Config:
    return Config.load("bids")


def _matches(found: Mapping[str, Any], query: Mapping[str, Any]) -> bool:
    def same(value: Any, wanted: Any) -> bool:
        if value is None or wanted is None:
            return value is wanted
        return wanted == "*" or str(value).lstrip("0.") == str(wanted).lstrip("0.")

    return all(
        any(same(found.get(name), one) for one in (wanted if isinstance(wanted, list) else [wanted]))
        for name, wanted in query.items()
    )


def _has_contrast(root: Path, path: Path, found: Mapping[str, Any]) -> bool:
    if "ceagent" in found:
        return not NO_CONTRAST.search(found["ceagent"].lower())
    acquisition = found.get("acquisition", "").lower()
    if NO_CONTRAST.search(acquisition):
        return False
    metadata = read_metadata(root, path)
    agent = str(metadata.get("ContrastBolusIngredient") or "").lower()
    if agent in ("", "unknown"):
        agent = str(metadata.get("ContrastBolusAgent") or "").lower()
    if agent in ("", "unknown", "n/a"):
        return bool(CONTRAST_ACQUISITION.search(acquisition))
    return not NO_CONTRAST.search(agent.replace(" ", ""))


def _preference(path: Path, found: Mapping[str, Any]) -> tuple[float, float, int]:
    """Whole-brain coverage, then the smallest voxel, then the highest run, which is most often the repeat."""
    grid = read_grid(path)
    coverage_mm = min(round(float((grid.spacing_mm * grid.shape).min())), WHOLE_BRAIN_MM)
    return coverage_mm, -round(grid.voxel_ml * 1000, 2), int(found.get("run", 0))
