"""The layouts of published glioma data sets."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from bidsapp.ingest.file_names import named_kind
from bidsapp.ingest.records import Kind, Origin, Verdict

BRATS_2015_LABELS = "1=necrosis,2=flair,3=necrosis,4=enhancing"  # later years merged its 3, non-enhancing core, into 1
DEEPBRATUMIA_LABELS = "1=enhancing,2=necrosis,3=flair"


@dataclass(frozen=True)
class Known:
    origin: Origin
    verdict: Verdict
    mask_labels: str = ""
    second_choice: bool = False  # taken only if the exam has no other image of its kind


def known_layout(path: str) -> Known | None:
    """`path` is whole and has no extension, since SOURCE may be one patient's folder."""
    for pattern, read in LAYOUTS:
        if match := re.search(pattern, path, re.IGNORECASE):
            return read(match)
    return None


def known_exam(label: str) -> Origin | None:
    """For an id that names an exam, as the published clinical tables' ids do: UPENN-GBM-00002_11."""
    known = known_layout(f"/{label}-t1") if label.upper().startswith("BRATS-") else None
    if known is None and re.fullmatch(r"(UPENN-GBM|UCSF-PDGM)-\d+_\w+", label, re.IGNORECASE):
        known = known_layout(f"/{label}_t1")
    return known.origin if known else None


def _origin(patient: str, visit: str, timepoint: str = "", day: float | None = None) -> Origin:
    return Origin(patient, study=visit, day=day, visit=visit, timepoint=timepoint, public=True)


def _verdict(data_set: str, word: str) -> Verdict:
    if (verdict := named_kind(word)) is None:
        return Verdict(Kind.OTHER, f"{data_set}'s {word}, which gliometry does not use")
    return Verdict(verdict.kind, f"{data_set}: {verdict.reason}")


def _brats_2015(match: re.Match[str]) -> Known:
    word = "seg" if match["word"].upper() == "OT" else match["word"]
    return Known(_origin(match["id"], "01"), _verdict("BraTS", word), BRATS_2015_LABELS)


def _brats_2021(match: re.Match[str]) -> Known:
    return Known(_origin(match["id"], "preop", "preop"), _verdict("BraTS", match["word"]), "brats2021")


def _brats_2023(match: re.Match[str]) -> Known:
    """Exams numbered from 100 are those after treatment. The other challenges' labels mean other things."""
    timepoint = "preop" if match["exam"] < "100" else "followup"
    labels = "brats2023" if match["challenge"].upper() in ("GLI", "SSA") else ""
    return Known(_origin(match["id"], match["exam"], timepoint), _verdict("BraTS", match["word"]), labels)


def _upenn(match: re.Match[str]) -> Known:
    visit = "preop" if match["exam"] == "11" else "followup"
    verdict = _verdict("UPENN-GBM", match["word"].removeprefix("automated_approx_"))
    second = bool(match["copy"]) or match["word"].startswith("automated")
    return Known(_origin(match["id"], visit, visit), verdict, "brats2021", second)


def _ucsf(match: re.Match[str]) -> Known:
    origin = _origin(match["id"], "preop", "preop", 0)
    if match["day"]:
        origin = _origin(match["id"], f"FU{match['day']}d", day=int(match["day"]))
    return Known(origin, _verdict("UCSF-PDGM", match["word"]), "brats2021", bool(match["copy"]))


def _lumiere(match: re.Match[str]) -> Known:
    origin, word = _origin(match["id"], match["visit"], day=7 * int(match["week"])), match["word"]
    if word == "HD-GLIO-AUTO-segmentation/native/segmentation_CT1_origspace":
        return Known(origin, Verdict(Kind.MASK, "LUMIERE: HD-GLIO's mask on the post-contrast T1"), "hd-glio")
    if word == "DeepBraTumIA-segmentation/native/segmentation/ct1_seg_mask":
        verdict = Verdict(Kind.MASK, "LUMIERE: DeepBraTumIA's mask on the post-contrast T1")
        return Known(origin, verdict, DEEPBRATUMIA_LABELS, second_choice=True)
    if "/" in word:
        return Known(origin, Verdict(Kind.OTHER, "LUMIERE: a tool's copy or mask on another grid"))
    return Known(origin, _verdict("LUMIERE", word))


LAYOUTS: tuple[tuple[str, Callable[[re.Match[str]], Known]], ...] = (
    (r"/(?P<id>brats_[^/]+)/(?:[^/]+/)?VSD\.[^/]*\.(?:MR_)?(?P<word>\w+)\.\d+$", _brats_2015),
    (r"/(?P<id>BraTS(?:1[789]|20|2021)_[^/]*\d)_(?P<word>[a-z]\w*)$", _brats_2021),
    (r"/(?P<id>BraTS-(?P<challenge>[A-Z]+)-\d+)-(?P<exam>\d{3})-(?P<word>[^/]+)$", _brats_2023),
    (r"/(?P<id>UPENN-GBM-\d+)_(?P<exam>[12]1)_(?P<word>[^/]+?)(?P<copy>_unstripped)?$", _upenn),
    (r"/(?P<id>UCSF-PDGM-\d+)(?:_FU(?P<day>\d+)d)?_(?P<word>[^/]+?)(?P<copy>_bias)?$", _ucsf),
    (r"/(?P<id>Patient-\d+)/(?P<visit>week-(?P<week>\d+)(?:-\d+)?)/(?P<word>.+)$", _lumiere),
)
