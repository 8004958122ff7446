"""What a series is by its image type and its timing, which hold in any language."""

import re

from bidsapp.ingest.records import Acquisition, Kind, Verdict

IMAGE_TYPES = {
    "a localizer": {"LOCALIZER", "SURVEY"},
    "a subtraction": {"SUB", "SUBTRACT", "SUBTRACTION", "SUBTRACTED"},
    "a reformat": {
        "MPR",
        "REFORMATTED",
        "PROJECTION IMAGE",
        "PROJECTION",
        "MIP",
        "MNIP",
        "MIN IP",
        "MAX IP",
        "MIP_SAG",
    },
    "a picture": {"SCREEN SAVE", "SCREENSHOT", "CSA REPORT"},
    "diffusion": {"DIFFUSION", "TRACEW", "FA", "EADC", "EXP"},
    "T2* or susceptibility": {"SWI", "T2_STAR"},
    "a map": {"T1 MAP", "T2 MAP", "T1_MAP", "T2_MAP", "RCBV", "RCBF", "RELCBV", "RELCBF", "MTT", "TTP", "ASL"},
}
MAGNITUDE, NOT_MAGNITUDE = {"M", "MAGNITUDE"}, {"P", "PHASE", "PHASE MAP", "IMAGINARY"}
OTHER_BODY_PARTS = re.compile(r"SPINE|ABDOMEN|PELVIS|CHEST|BREAST|LIVER|KNEE|SHOULDER|HIP|PROSTATE|HEART|^NECK$")
FIRST_SERIES = (1, 101)  # Philips counts in hundreds
MIN_SLICES = 10  # fewer cannot cover a brain
MIN_DSC_IMAGES = 200  # 10 slices, 20 times


def typed_kind(acquisition: Acquisition) -> Verdict | None:
    """What the scanner itself says of a series. It outranks the description, which derived series inherit."""
    types = acquisition.image_type
    if acquisition.modality != "MR":
        return Verdict(Kind.OTHER, f"not an MR image ({acquisition.modality or 'no modality'})")
    if OTHER_BODY_PARTS.search(acquisition.body_part.upper()):
        return Verdict(Kind.OTHER, f"not the brain ({acquisition.body_part})")
    if acquisition.images is not None and acquisition.images < MIN_SLICES and "MPR" not in types:
        return Verdict(Kind.OTHER, f"a localizer or a fragment: {acquisition.images} of at least {MIN_SLICES} slices")
    if types & {"ADC", "ADC MAP"} and not types & {"EADC", "EXP"}:
        return Verdict(Kind.ADC, "its image type is ADC")
    if types & NOT_MAGNITUDE and not types & MAGNITUDE:
        return Verdict(Kind.OTHER, "a phase image, by its image type")
    # Siemens calls an MPRAGE "mpr" too, but that one is original.
    if "DERIVED" in types and re.search(r"(?<![A-Za-z])MPR(?![A-Za-z])", acquisition.description):
        return Verdict(Kind.OTHER, "a reformat, by its description and its image type")
    for what, words in IMAGE_TYPES.items():
        if types & words:
            return Verdict(Kind.OTHER, f"{what}, by its image type")
    return None


def timed_kind(acquisition: Acquisition) -> Verdict | None:
    """None where the timing is missing, or fits several kinds. Any T1 is `t1` here."""
    repetition, echo, inversion = acquisition.repetition_ms, acquisition.echo_ms, acquisition.inversion_ms
    if not repetition or not echo:
        return None
    timing = f"TR {repetition:.0f}, TE {echo:.0f}" + (f", TI {inversion:.0f} ms" if inversion else " ms")
    technique = acquisition.technique
    if "EP" in technique and not (inversion and inversion >= 1500):
        return _echo_planar(acquisition, timing)
    if "TOF" in technique:
        return Verdict(Kind.OTHER, "angiography, by its sequence variant")
    if "GR" in technique and "SE" not in technique:
        return _gradient_echo(acquisition, repetition, echo, timing)
    if inversion:
        return _inversion_recovery(echo, inversion, timing)
    if repetition <= 1000 and echo <= 35:
        return Verdict(Kind.T1, timing)
    if repetition >= 1800 and echo >= 60:
        if "IR" in technique or repetition >= 8000:
            # Some makers keep the inversion time in a private tag.
            return Verdict(Kind.UNSURE, f"{timing} fits a T2 or a FLAIR", (Kind.T2, Kind.FLAIR))
        return Verdict(Kind.T2, timing)
    if repetition >= 1800 and echo < 45 and "SE" in technique and "IR" not in technique:
        return Verdict(Kind.OTHER, f"proton density: {timing}")
    return None


def _echo_planar(acquisition: Acquisition, timing: str) -> Verdict:
    repeated = (acquisition.images or 0) >= MIN_DSC_IMAGES or "MOSAIC" in acquisition.image_type
    if repeated and "PERFUSION" in acquisition.image_type and "ORIGINAL" in acquisition.image_type:
        return Verdict(Kind.DSC, f"echo-planar perfusion: {timing}")
    return Verdict(Kind.OTHER, f"echo-planar: {timing}")


def _gradient_echo(acquisition: Acquisition, repetition_ms: float, echo_ms: float, timing: str) -> Verdict | None:
    if echo_ms >= 13:
        return Verdict(Kind.OTHER, f"T2*: a gradient echo with {timing}")
    prepared = acquisition.inversion_ms or acquisition.technique & {"MP", "IR"}
    flip = acquisition.flip_degrees or 0
    # Without a preparation pulse, scouts and balanced sequences have the shortest repetition times.
    if not prepared and repetition_ms < 6 and acquisition.number in FIRST_SERIES:
        return Verdict(Kind.OTHER, f"a localizer: the first series, and a fast gradient echo with {timing}")
    if prepared or (6 <= repetition_ms <= 60 and 8 <= flip <= 45) or (60 < repetition_ms <= 500 and flip >= 60):
        return Verdict(Kind.T1, f"a gradient echo with {timing}")
    return None


def _inversion_recovery(echo_ms: float, inversion_ms: float, timing: str) -> Verdict | None:
    if inversion_ms >= 1400 and echo_ms >= 60:
        return Verdict(Kind.FLAIR, timing)
    if 350 <= inversion_ms < 1400 and echo_ms <= 35:
        return Verdict(Kind.T1, timing)
    if inversion_ms < 350 and echo_ms > 20:
        return Verdict(Kind.OTHER, f"STIR: {timing}")
    return None
