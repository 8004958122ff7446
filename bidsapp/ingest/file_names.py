"""The words that people put in the names of image files and of their folders."""

import re
from collections.abc import Collection
from datetime import datetime

from bidsapp.errors import InputError
from bidsapp.ingest.descriptions import described_contrast, described_kind
from bidsapp.ingest.records import Kind, Verdict

EXTENSION = re.compile(r"(\.nii(\.gz)?|\.nrrd|\.nhdr|\.mha|\.mhd)$", re.IGNORECASE)
GAP = r"[-_. ]?"
SEQUENCE_WORDS = {
    Kind.T1: rf"t1(w|n)?({GAP}(pre|native|nat))?",
    Kind.T1C: rf"t1w?{GAP}(\+?c|ce|gd|gad|km|post|contrast|post{GAP}contrast)|(c|(ce|ce{GAP}gad[a-z]*){GAP})t1w?",
    Kind.T2: "t2w?",
    Kind.FLAIR: rf"(t2w?{GAP})?flair|t2f|fla",
    Kind.ADC: "adc",
    Kind.DSC: "dsc",
    Kind.MASK: rf"((desc{GAP})?(tumou?r|lesion){GAP})?(d?seg|segm|segmentation|mask|labels?)|tumou?r",
    Kind.OTHER: rf"(desc{GAP})?brain{GAP}(mask|seg|segmentation)",
}
ANY_SEQUENCE = "|".join(SEQUENCE_WORDS.values())
IMAGING_WORDS = re.compile(
    r"(^|[\W_])(ax|axial|tra|cor|coronal|sag|sagittal|[23]d|fs|t?se|fse)($|[\W_])", re.IGNORECASE
)

DATE = r"\d{8}(?:\d{6})?|\d{4}[-_.]\d\d?[-_.]\d\d?|\d\d?[-_.]\d\d?[-_.]\d{4}"
DATE_FORMATS = ("%Y%m%d%H%M%S", "%Y%m%d", "%Y-%m-%d", "%d-%m-%Y", "%m-%d-%Y", "%d%m%Y", "%m%d%Y")
VISIT = (
    rf"(?:pre|post){GAP}(?:op|operative|surgery|rt){GAP}\d*|(?:baseline|recurrence|follow{GAP}up|fu){GAP}\d*"
    rf"|(?:session|visit|tp|timepoint|week|day|month){GAP}\d+|ses-\w+|(?:19|20)\d\d[-_.]?[01]\d[-_.]?[0-3]\d"
)
TIMEPOINTS = {"preop": "preop", "preoperative": "preop", "postop": "postop", "postoperative": "postop"}


def named_kind(text: str) -> Verdict | None:
    """For a name that is just one of the usual words for a sequence."""
    for kind, words in SEQUENCE_WORDS.items():
        if re.fullmatch(words, text, re.IGNORECASE):
            return Verdict(kind, "a brain mask" if kind is Kind.OTHER else f"named {text}")
    return None


def describes_image(text: str) -> bool:
    """Such text is part of a series description, as in `Ax_post_T1`, and no patient's id."""
    text = re.sub(r"(?<![a-z+])[a-z](?![a-z0-9+])", "", text, flags=re.IGNORECASE)  # patient C had no contrast
    return bool(IMAGING_WORDS.search(text) or described_kind(text) or described_contrast(text))


def read_dates(texts: Collection[str]) -> dict[str, datetime]:
    """Dates with the year last are read in the one order of day and month that fits them all."""
    readings = {text: {form: date for form in DATE_FORMATS if (date := _parsed(text, form))} for text in texts}
    if unread := [text for text, dates in readings.items() if not dates]:
        raise InputError(f"{min(unread)}, in a path under SOURCE, is not a date; rename it as YYYY-MM-DD")
    year_first = {text: date for text, dates in readings.items() for form, date in dates.items() if form[:2] == "%Y"}
    rest = {text: {form[:2]: date for form, date in readings[text].items()} for text in texts if text not in year_first}
    orders = [order for order in ("%d", "%m") if all(order in dates for dates in rest.values())]
    found = [{text: dates[order] for text, dates in rest.items()} for order in orders]
    if not found or found[0] != found[-1]:
        raise InputError(f"in dates such as {min(rest)}, day and month could be swapped; rename them as YYYY-MM-DD")
    return year_first | found[0]


def _parsed(text: str, form: str) -> datetime | None:
    if ("%H" in form) != (len(text) == 14):
        return None
    try:
        date = datetime.strptime(re.sub(r"[_.]", "-", text), form)
    except ValueError:
        return None
    return date if 1800 <= date.year <= 2200 else None
