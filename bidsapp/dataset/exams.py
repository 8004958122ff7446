"""Choose one image for each sequence of a session, and say what was passed over."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bidsapp.dataset.image_kinds import Candidate, Contrast
from bidsapp.dataset.names import entities, known_entities, niftis, read_metadata, session_folder
from bidsapp.errors import InputError
from bidsapp.files import read_json
from bidsapp.imaging.align import WHOLE_BRAIN_MM, reference_sequence
from bidsapp.imaging.nifti import read_grid
from bidsapp.labels import SEQUENCE_TITLES

SUFFIXES = {"t1c": "T1w", "t1": "T1w", "t2": "T2w", "flair": "FLAIR"}
# Not BIDS, but found in public data sets. In lower case.
OTHER_SUFFIXES = {"t1c": ("t1ce", "t1c", "t1gd"), "t1": ("t1w",), "t2": ("t2w",), "flair": ("flair", "t2flair")}
FILTER_KEYS = {"t1c": "t1c", "t1ce": "t1c", "t1w": "t1", "t1": "t1", "t2w": "t2", "t2": "t2", "flair": "flair"}
ENTITY_NAMES = {"ce": "ceagent", "acq": "acquisition", "rec": "reconstruction", "ses": "session", "sub": "subject"}
NAMES_NO_IMAGE = {"datatype", "extension", "session", "subject", "part"}

Query = Mapping[str, Any]
Filters = Mapping[str, Query]


@dataclass(frozen=True)
class Exam:
    subject: str  # "sub-01"
    session_id: str  # "ses-02", or NO_SESSION
    images: dict[str, Path]
    reference: str  # the sequence on whose grid the masks lie
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


def read_filters(path: Path | None) -> Filters:
    """fMRIPrep's filter file, with `t1c` as one more key. Keys for other kinds of data are passed over."""
    filters = {}
    for key, query in (read_json(path) if path else {}).items():
        if key.lower() in FILTER_KEYS:
            if not isinstance(query, dict):
                raise InputError(f"{path}: {key} must hold an object of entities and values")
            query = {ENTITY_NAMES.get(name, name): value for name, value in query.items()}
            if unknown := set(query) - set(known_entities()):
                raise InputError(f"{path}: {', '.join(sorted(unknown))} is not a BIDS entity")
            filters[FILTER_KEYS[key.lower()]] = query
    if path and not filters:
        raise InputError(f"{path}: none of the keys t1c, t1w, t2w and flair")
    return filters


def find_exam(root: Path, subject: str, session_id: str, filters: Filters) -> Exam:
    folder = session_folder(root, subject, session_id) / "anat"
    found = [Candidate(path, entities(path), read_metadata(root, path)) for path in niftis(folder)]
    images: dict[str, Path] = {}
    notes, accounted = [], set()
    for sequence in SUFFIXES:
        free = [one for one in found if one.path not in images.values() and one.path.name.startswith("sub-")]
        query = filters.get(sequence, {})
        candidates = _by_contrast(sequence, _by_name(sequence, free, query), found, query)
        accounted |= {one.path for one in candidates}
        usable, refusals = _usable(sequence, candidates, query)
        notes += refusals
        if usable:
            best, *others = (
                sorted(usable, key=lambda one: _preference(sequence, one), reverse=True) if usable[1:] else usable
            )
            images[sequence], title = best.path, SEQUENCE_TITLES[sequence]
            if others:
                notes.append(f"{title}: chose {best.path.name} over {', '.join(one.path.name for one in others)}")
            if best.entities["suffix"] != SUFFIXES[sequence] and "suffix" not in query:
                notes.append(f"{title}: took {best.path.name}, though BIDS has no such suffix")

    passed_over = ", ".join(one.path.name for one in found if one.path not in accounted)
    if passed_over:
        notes.append(f"passed over {passed_over}")
    if not images:
        allowed = " that the filter file allows" if filters else ""
        raise InputError("; ".join([f"{folder}: no T1w, T2w or FLAIR image{allowed}", *notes]))
    warnings = []
    if "t1c" not in images and any(one.path not in images.values() and _may_be_t1(one) for one in found):
        warnings.append("no post-contrast T1 was recognized, but other images were passed over; see the notes")
    reference = (
        "t1c" if "t1c" in images else reference_sequence({name: read_grid(path) for name, path in images.items()})
    )
    return Exam(subject, session_id, images, reference, tuple(notes), tuple(warnings))


def _by_name(sequence: str, found: Sequence[Candidate], query: Query) -> list[Candidate]:
    matching = [one for one in found if _matches(one.entities, {"part": [None, "mag"], **query})]
    if "suffix" in query:
        return matching
    spellings = {SUFFIXES[sequence].lower(), *OTHER_SUFFIXES[sequence]}
    return [one for one in matching if one.entities.get("suffix", "").lower() in spellings]


def _contrast(candidate: Candidate) -> Contrast:
    named = candidate.entities.get("suffix", "").lower() in OTHER_SUFFIXES["t1c"]
    return Contrast.IN_NAME if named else candidate.contrast


def _by_contrast(
    sequence: str, candidates: list[Candidate], found: Sequence[Candidate], query: Query
) -> list[Candidate]:
    plain = [one for one in candidates if _contrast(one) == Contrast.NONE]
    if sequence in ("t2", "flair"):
        return plain or candidates
    # A filter that names an image is the user's word on what it is.
    named = any(key not in NAMES_NO_IMAGE and (key, value) != ("suffix", "T1w") for key, value in query.items())
    by_name = [one for one in candidates if _contrast(one) == Contrast.IN_NAME]
    by_sidecar = [one for one in candidates if _contrast(one) == Contrast.IN_SIDECAR]
    if sequence == "t1":
        told_apart = any(_contrast(one) == Contrast.IN_NAME and _may_be_t1(one) for one in found)
        return plain or (by_sidecar if told_apart or named else [])

    everywhere = len(found) > len(candidates) and all(one.contrast for one in found)
    originals = [one for one in by_sidecar if not one.is_reformat and not one.unfit(sequence)]
    if everywhere and len(originals) > 1 and not by_name and not named:
        raise InputError(
            f"{originals[0].path.parent}: every sidecar names the contrast agent, so it is not known which of "
            f"{' and '.join(one.path.name for one in originals)} has contrast; "
            "add ce-gad to its name, or use a filter file"
        )
    return by_name or by_sidecar or (plain if named else [])


def _usable(sequence: str, candidates: Sequence[Candidate], query: Query) -> tuple[list[Candidate], list[str]]:
    """Those that can stand for the sequence, and a note on each of the others."""
    usable, notes = [], []
    for one in candidates:
        reason = one.unfit(sequence)
        if "chunk" in one.entities and "chunk" not in query:
            reason = "it is only a part of an image; join the chunks into one file"
        if reason:
            notes.append(f"passed over {one.path.name}: {reason}")
        else:
            usable.append(one)
    # The session would otherwise pass for one without contrast.
    if sequence == "t1c" and notes and not usable:
        raise InputError(f"{candidates[0].path.parent}: no usable post-contrast T1: {'; '.join(notes)}")
    return usable, notes


def _may_be_t1(candidate: Candidate) -> bool:
    if candidate.entities.get("suffix") == "T1w":
        return bool(candidate.contrast) or not candidate.path.name.startswith("sub-")
    return "t1" in candidate.path.name.lower()


def _matches(found: Mapping[str, Any], query: Query) -> bool:
    def same(value: Any, wanted: Any) -> bool:
        if value is None or wanted is None:
            return value is wanted
        return wanted == "*" or str(value).lstrip("0.") == str(wanted).lstrip("0.")

    return all(
        any(same(found.get(name), one) for one in (wanted if isinstance(wanted, list) else [wanted]))
        for name, wanted in query.items()
    )


def _preference(sequence: str, candidate: Candidate) -> tuple[float, ...]:
    """Whole-brain coverage, an original, the thinnest slices, the best echo, the smallest voxel, the last run."""
    grid = read_grid(candidate.path)
    coverage_mm = min(round(float((grid.spacing_mm * grid.shape).min())), WHOLE_BRAIN_MM)
    # The first echo of a T2 series is weighted by proton density; the later ones of a T1 series are darker.
    echo = str(candidate.entities.get("echo", ""))
    lateness = (candidate.echo_s or 0) if echo else 0, int(echo) if echo.isdecimal() else 0
    if sequence != "t2":
        lateness = -lateness[0], -lateness[1]
    elif not echo:
        lateness = (float("inf"), 0)
    return (
        coverage_mm,
        not candidate.is_reformat,
        -round(float(grid.spacing_mm.max()), 1),
        *lateness,
        -round(grid.voxel_ml * 1000, 2),
        int(candidate.entities.get("run", 0)),
    )
