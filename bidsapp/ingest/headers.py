"""DICOM headers and dcm2niix's sidecars -> what was acquired, of whom and when."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any

import pydicom

from bidsapp.files import fingerprint
from bidsapp.ingest.records import Acquisition, Origin

MR_IMAGES = (
    pydicom.uid.MRImageStorage,
    pydicom.uid.EnhancedMRImageStorage,
    pydicom.uid.LegacyConvertedEnhancedMRImageStorage,
)
NO_AGENT = re.compile(r"(n|no|none|nil|na|0+|false|off|nein|non|unknown|nativ\w*|(no|non|without)(contrast|gad)\w*)?")
# What anonymizers leave in place of an id, a name or a date.
PLACEHOLDER = re.compile(r"(anon(ym\w*?)?|unknown|none|na|removed|deidentified|patient|noname|noid|x+|0+)?")
UNNAMED = "no id, study "
PLACEHOLDER_DATES = ("19000101", "19010101")
MACROS = (
    "MRTimingAndRelatedParametersSequence",
    "MREchoSequence",
    "MRModifierSequence",
    "MRImageFrameTypeSequence",
    "ContrastBolusUsageSequence",
)
ENHANCED_TECHNIQUES = {
    ("EchoPulseSequence", "SPIN"): "SE",
    ("EchoPulseSequence", "GRADIENT"): "GR",
    ("EchoPlanarPulseSequence", "YES"): "EP",
    ("InversionRecovery", "YES"): "IR",
    ("TimeOfFlightContrast", "YES"): "TOF",
}


def dicom_origin(header: pydicom.Dataset) -> Origin:
    patient, name = (_real(header.get(keyword)) for keyword in ("PatientID", "PatientName"))
    born = _moment(header.get("PatientBirthDate"), None)
    person = ""
    if born:
        person = f"born:{fingerprint(born)[:6]}"
    elif name:
        person = f"name:{fingerprint(re.split(r'[ ,^]', name.lower())[0])[:6]}"
    dates = (header.get(f"{level}Date") for level in ("Study", "Series", "Acquisition"))
    time = next(filter(None, (_moment(date, header.get("StudyTime")) for date in dates)), None)
    study = str(header.get("StudyInstanceUID") or time)
    # Without any id, nothing shows that two studies are one person's.
    return Origin(patient or name or f"{UNNAMED}{fingerprint(study)[:8]}", person, study, time)


def dicom_acquisition(header: pydicom.Dataset, files: int, longest_echo_ms: float | None) -> Acquisition:
    value = partial(_first_value, [header, *_functional_macros(header)])
    technique = _words(value("ScanningSequence")) | _words(value("SequenceVariant"))
    technique |= {code for (keyword, word), code in ENHANCED_TECHNIQUES.items() if value(keyword) == word}
    image_type = _words(value("ImageType")) | _words(value("ComplexImageComponent"))
    sop_class, modality = value("SOPClassUID"), str(value("Modality") or "")
    if modality == "MR" and sop_class and sop_class not in MR_IMAGES:
        modality = pydicom.uid.UID(sop_class).name
    agent = value("ContrastBolusAgent")
    given = bool(value("ContrastBolusAgentSequence")) and value("ContrastBolusAgentAdministered") != "NO"
    return Acquisition(
        description=str(value("SeriesDescription") or value("ProtocolName") or ""),
        modality=modality,
        body_part=str(value("BodyPartExamined") or ""),
        image_type=image_type,
        technique=technique,
        volume=value("MRAcquisitionType") == "3D",
        repetition_ms=number(value("RepetitionTime")),
        echo_ms=longest_echo_ms or number(value("EchoTime")) or number(value("EffectiveEchoTime")),
        inversion_ms=number(value("InversionTime")) or number(value("InversionTimes")),
        flip_degrees=number(value("FlipAngle")),
        contrast_agent=_names_agent(agent) or given,
        images=None if "MOSAIC" in image_type else files * int(number(value("NumberOfFrames")) or 1),
        number=_whole(value("SeriesNumber")),
        time=_moment(
            value("AcquisitionDate") or value("SeriesDate") or value("StudyDate"),
            value("AcquisitionTime") or value("SeriesTime"),
        ),
    )


def sidecar_acquisition(sidecar: Mapping[str, Any], description: str) -> Acquisition:
    """`description` stands in for a sidecar that has none."""

    def milliseconds(key: str) -> float | None:
        return seconds * 1000 if (seconds := number(sidecar.get(key))) else None

    return Acquisition(
        description=str(sidecar.get("SeriesDescription") or sidecar.get("ProtocolName") or description),
        modality=str(sidecar.get("Modality") or "MR"),
        body_part=str(sidecar.get("BodyPartExamined") or sidecar.get("BodyPart") or ""),
        image_type=_words(sidecar.get("ImageType")),
        technique=frozenset(
            re.findall("[A-Z]+", f"{sidecar.get('ScanningSequence')} {sidecar.get('SequenceVariant')}")
        ),
        volume=sidecar.get("MRAcquisitionType") == "3D",
        repetition_ms=milliseconds("RepetitionTime"),
        echo_ms=milliseconds("EchoTime"),
        inversion_ms=milliseconds("InversionTime"),
        flip_degrees=number(sidecar.get("FlipAngle")),
        contrast_agent=_names_agent(sidecar.get("ContrastBolusAgent") or sidecar.get("ContrastBolusIngredient")),
        number=_whole(sidecar.get("SeriesNumber")),
    )


def number(value: Any) -> float | None:
    """None for whatever is not one positive number, since scanners write 0 for what does not apply."""
    try:
        return float(value) if 0 < float(value) < 1e9 else None
    except (TypeError, ValueError):
        return None


def _whole(value: Any) -> int | None:
    return int(found) if (found := number(value)) else None


def _functional_macros(header: pydicom.Dataset) -> list[pydicom.Dataset]:
    """A multi-frame file keeps in these what a classic one has at the top. One frame stands for all."""
    frames = header.get("PerFrameFunctionalGroupsSequence", [])
    groups = [*header.get("SharedFunctionalGroupsSequence", []), *frames[-1:]]
    return [macro for group in groups for keyword in MACROS for macro in group.get(keyword, [])]


def _first_value(datasets: Sequence[pydicom.Dataset], keyword: str) -> Any:
    for dataset in datasets:
        # One malformed value must not cost the series.
        with suppress(ValueError, OverflowError, NotImplementedError, pydicom.errors.BytesLengthException):
            if value := dataset.get(keyword):
                return value
    return None


def _words(value: Any) -> frozenset[str]:
    words = [value] if isinstance(value, str) else value or []
    return frozenset(str(word).strip().upper() for word in words)


def _bare(value: Any) -> str:
    return re.sub(r"[\W_]", "", str(value or "").lower())


def _names_agent(value: Any) -> bool:
    return not NO_AGENT.fullmatch(_bare(value))


def _real(value: Any) -> str:
    return "" if PLACEHOLDER.fullmatch(_bare(value)) else str(value).strip()


def _moment(date: Any, time: Any) -> datetime | None:
    day, clock = re.sub(r"\D", "", str(date or "")), re.sub(r"\D", "", str(time or ""))
    if len(day) != 8 or day < "18000101" or day in PLACEHOLDER_DATES:
        return None
    for text in (day + clock[:6].ljust(6, "0"), day + "000000"):
        try:
            return datetime.strptime(text, "%Y%m%d%H%M%S")
        except ValueError:
            continue
    return None
