"""Whose image a file is, where no layout or pattern says: by the start of its name, or else by its folder."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bidsapp.ingest.file_names import ANY_SEQUENCE, EXTENSION, VISIT, describes_image

# dcm2niix's default: folder, protocol, the study's date and time, series number, and marks such as _e2 or _ph.
DCM2NIIX = re.compile(r"(?P<start>.+)_(?P<date>(?:19|20)\d{12})_(?P<series>\d+)[a-z]?(?P<marks>_\w+)?")
PREFIXED = re.compile(rf"(?:(?P<prefix>.+?)[-_. ])??(?P<sequence>{ANY_SEQUENCE})", re.IGNORECASE)
NUMBERED_ID = re.compile(r"(?P<prefix>[A-Za-z]+[-_]?\d+)[_ ](?P<rest>.+)")
WITH_VISIT = re.compile(rf"(?:(?P<rest>.+?)[-_. ])??(?P<visit>{VISIT})", re.IGNORECASE)
NOT_AN_ID = re.compile(
    r"nii|niftis?|nrrd|dicoms?|dcm|anat|dwi|perf|images?|scans?|mri?|raw|data|export|brain|masks?|labels?|segs?|"
    r"segmentations?|",
    re.IGNORECASE,
)
DATED = re.compile(r"(?<!\d)((19|20)\d\d[-_.]?[01]\d[-_.]?[0-3]\d|\d\d?[-_.]\d\d?[-_.](19|20)\d\d)(?!\d)")
ABOUT_A_SCAN = re.compile(r"(?<![a-z])(mri?|mrt|irm|brain|head|scan|exam|study)(?![a-z])", re.IGNORECASE)


@dataclass(frozen=True)
class Name:
    prefix: str
    fields: dict[str, str]


def guess_fields(root: Path, sidecars: Mapping[Path, Mapping[str, Any]]) -> dict[Path, dict[str, str]]:
    """A pattern's fields for the files of one folder, with `person` for the folder that holds the patient."""
    names = {path: _split(EXTENSION.sub("", path.name), sidecar) for path, sidecar in sidecars.items()}
    folder, visit = _patient_folder(next(iter(names)).parent)
    by_prefix = _prefixes_are_ids(list(names.values()), at_top=folder == root or folder in root.parents)
    found = {}
    for path, name in names.items():
        patient, holder = folder.name, folder.parent
        if by_prefix and name.prefix:
            patient, holder = name.prefix, folder.parent if name.prefix == folder.name else folder
        person = f"folder:{_group(root, holder)}"
        if recorded := sidecars[path].get("PatientID"):
            patient, person = str(recorded), ""
        found[path] = {"patient": patient, "person": person, "session": ""} | visit | name.fields
    return found


def _split(stem: str, sidecar: Mapping[str, Any]) -> Name:
    before = _before_protocol(stem, sidecar)
    if match := DCM2NIIX.fullmatch(stem):
        prefix = match["start"].partition("_")[0] if before is None else before
        if before is None and describes_image(prefix):
            prefix = ""
        description = match["start"].removeprefix(prefix) + (match["marks"] or "")
        fields = {"sequence": description, "date": match["date"], "series": match["series"]}
    elif (match := PREFIXED.fullmatch(stem)) and not describes_image(match["prefix"] or ""):
        prefix, fields = match["prefix"] or "", {"sequence": match["sequence"]}
    elif before is None and (match := NUMBERED_ID.fullmatch(stem)) and not describes_image(match["prefix"]):
        prefix, fields = match["prefix"], {"sequence": match["rest"]}
    else:
        prefix, fields = before or "", {"sequence": stem}
    if visit := WITH_VISIT.fullmatch(prefix):
        prefix, fields = visit["rest"] or "", fields | {"session": visit["visit"]}
    return Name("" if NOT_AN_ID.fullmatch(prefix) else prefix, fields)


def _before_protocol(stem: str, sidecar: Mapping[str, Any]) -> str | None:
    """What a converter put ahead of the series' name, but for the series' number."""
    for key in ("ProtocolName", "SeriesDescription"):
        words = re.findall(r"[A-Za-z0-9]+", str(sidecar.get(key) or ""))
        if words and (found := re.search(r"(^|_)" + r"[\W_]*".join(words), stem)):
            return re.sub(rf"(^|_)0*{re.escape(str(sidecar.get('SeriesNumber')))}$", "", stem[: found.start()])
    return None


def _patient_folder(folder: Path) -> tuple[Path, dict[str, str]]:
    """The nearest folder that is not named for a format or a visit, and the visit's fields."""
    visit: dict[str, str] = {}
    for candidate in [folder, *folder.parents]:
        if not visit and (visit := _visit_fields(candidate.name)):
            continue
        if not NOT_AN_ID.fullmatch(candidate.name):
            return candidate, visit
    return folder, visit


def _visit_fields(name: str) -> dict[str, str]:
    """Of a folder such as `preop` or `MRI 2020-01-10 follow up`. Any other word beside a date may be a patient's id."""
    if re.fullmatch(VISIT, name, re.IGNORECASE):
        return {"session": name}
    if date := DATED.search(name):
        rest = ABOUT_A_SCAN.sub("", name.replace(date[0], "")).strip(" -_.,()")
        if not rest or re.fullmatch(VISIT, rest, re.IGNORECASE):
            return {"date": date[0], "session": rest}
    return {}


def _group(root: Path, holder: Path) -> str:
    """north/01 and south/01 may be two patients, but images/01 and masks/01 are one."""
    path = holder.relative_to(root).as_posix() if holder.is_relative_to(root) else ""
    parts = re.sub(r"derivatives/[^/]+|^\.$", "", path).split("/")
    return "/".join(part for part in parts if not NOT_AN_ID.fullmatch(part))


def _prefixes_are_ids(names: Sequence[Name], *, at_top: bool) -> bool:
    prefixed = [name for name in names if name.prefix]
    prefixes = {name.prefix for name in prefixed}
    if len(prefixes) == 1:
        return at_top and len(prefixed) == len(names)
    # In 3_t1, 4_t2 and 5_flair, nothing comes twice: those are series numbers.
    sequences = {name.fields["sequence"].lower() for name in prefixed}
    return min(len(prefixes), len(sequences)) < len(prefixed) or not all(map(str.isdecimal, prefixes))
