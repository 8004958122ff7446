"""The headers of a clinical table: which column is which.

A header is understood by its own name, by a closed list of common ones, or by `--column`. One that is not understood,
but looks like a column that the table lacks, stops the run: it would otherwise be passed over in silence.
"""

import difflib
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from enum import IntEnum
from functools import lru_cache, partial
from pathlib import Path

from bidsapp.errors import InputError
from bidsapp.tables.cells import NUMBER, Table
from bidsapp.tables.read import Lines, MissingColumn, column_name, make_table, read_table
from bidsapp.tables.words import MISSING, words_of

IDS = ("participant_id", "session_id")
SESSION_COLUMNS = (
    *("day", "acq_time", "timepoint", "steroid_mg", "clinical_status", "antiangiogenic", "new_lesion", "pathology"),
    *("comparison_session", "reader_rano", "reader_btrads", "reader_spd_mm2", "reader_resection_class"),
)
COURSE_COLUMNS = (
    *("surgery_day", "surgery_date", "rt_end_day", "rt_end_date", "os_days", "os_date", "os_event", "death_date"),
    *("last_contact_date", "idh", "procedure", "reader_progression_day", "reader_progression_date"),
)
PATIENT_COLUMNS = (*COURSE_COLUMNS, "age", "sex", "recurrence_session")
MEASUREMENT_COLUMNS = ("enhancing_ml", "nonenhancing_ml", "flair_ml", "spd_mm2")
KNOWN = (*IDS, *SESSION_COLUMNS, *PATIENT_COLUMNS, *MEASUREMENT_COLUMNS)
LINES = "the table"  # what messages call one that is no file
ABSENT = "none"  # as in --column idh=none

COMMON_NAMES = {
    "participant_id": "participant,subject,subject id,patient,patient id",
    "session_id": "session,visit,visit id",
    "day": "days,scan day,mri day",
    "acq_time": "date,scan date,date of scan,mri date,date of mri,exam date,date of exam,study date,acquisition date",
    "timepoint": "time point",
    "steroid_mg": "dexamethasone mg,dexamethasone dose mg,dexamethasone mg/day,dex mg,steroids mg,steroid dose mg",
    "clinical_status": "clinical state,neurological status,neurologic status",
    "antiangiogenic": "anti-angiogenic,bevacizumab,avastin",
    "new_lesion": "new lesions",
    "reader_rano": "radiologist rano,expert rano",
    "reader_btrads": "radiologist bt-rads,expert bt-rads",
    "surgery_day": "day of surgery",
    "surgery_date": "date of surgery,date surgery,date of first surgery,first surgery date,operation date,op date,"
    "date of operation,resection date,date of resection",
    "rt_end_day": "radiotherapy end day",
    "rt_end_date": "radiotherapy end date,radiation end date,date of rt end,date of end of radiotherapy,xrt end date",
    "os_days": "os day,overall survival days,survival days",
    "os_event": "os status,vital status,survival status,dead,died,deceased",
    "death_date": "date of death",
    "last_contact_date": "date of last contact,last contact,last follow-up date,date of last follow-up,"
    "last known alive,last follow-up,last seen,date last seen,last seen alive,last fu,last fu date,last visit date",
    "idh": "idh status,idh1,idh1 status,idh1/2,idh1/2 status,idh mutation,idh mutation status,idh1 mutation,idh mutant",
    "procedure": "type of surgery,surgery type,surgical procedure",
    "age": "age years,age at diagnosis,age at surgery,age at diagnosis years,age at surgery years",
    "sex": "gender",
    "enhancing_ml": "enhancing volume ml,enhancing volume cm3,enhancing cm3,enhancing tumor ml",
    "nonenhancing_ml": "non-enhancing volume ml,non-enhancing volume cm3,non-enhancing cm3,non-enhancing tumor ml",
    "flair_ml": "flair volume ml,flair volume cm3,flair cm3",
}
# Only where the table must have the ids, and no other header names them.
LAST_RESORT_IDS = "id,mrn,medical record number,record number,hospital number,case,case id,study id"
# Headers of a day or a date; the cells say which.
DAY_OR_DATE = {"rt_end": "rt end,end of rt,xrt end,radiotherapy end,end of radiotherapy,radiation end,end of radiation"}

SCAN_TIME, SURVIVAL_TIME = ("day", "acq_time"), ("os_days", "os_date", "death_date")
# For columns that stand in for each other: what a header of theirs may have in it, and what it may not.
LOOKALIKES = {
    SCAN_TIME: (r"(scan|mri|exam|study|acq|visit|imaging).*(date|day|time)|^(date|day|week|month)s?(_|$)", "birth"),
    ("surgery_day", "surgery_date"): (r"(?=.*(surg|operat|resect|(^|_)op(_|$)))(?=.*(date|day))|^surgery$", "age_"),
    ("rt_end_day", "rt_end_date"): (
        r"(?=.*((^|_)(c*x?rtx?)(_|$)|radiot|radiat|chemorad))(?=.*(end|last|compl|stop|finish|date|day))",
        "start|begin|first",
    ),
    SURVIVAL_TIME: (r"(^|_)os(_|$)|surviv|death.*(da|time)|(da|time).*death", "pfs|prog|event|status"),
    ("os_event", "death_date"): (r"(^|_)event|vital|dead|deceas|death|alive|censor|^status$", "pfs|prog|adverse"),
    ("last_contact_date", "os_days", "os_date"): (r"last.*(follow|contact|seen|alive|_fu)|(^|_)lfu(_|$)", "status"),
    ("idh",): (r"(^|_)idh", ""),
    ("procedure",): (r"biops|procedure|(?=.*(surg|operat))(?=.*type)", "date|day"),
    ("age",): (r"(^|_)age(_|$)", ""),
    ("sex",): (r"(^|_)sex|gender", ""),
    ("timepoint",): (r"time_?point", ""),
    ("steroid_mg",): (r"steroid|(^|_)dex(a|_|$)", ""),
    ("clinical_status",): (r"(clinic|neuro).*(status|state|course|decline)", ""),
    ("antiangiogenic",): (r"bevaci|avastin|angiogen|(^|_)bev(_|$)", ""),
    ("new_lesion",): (r"new.*lesion", ""),
    ("reader_rano",): (r"^rano$|(?=.*rano)(?=.*(reader|radiolog|expert|rating))", ""),
    ("reader_btrads",): (r"^bt_?rads$|(?=.*bt_?rads)(?=.*(reader|radiolog|expert|rating))", ""),
    ("enhancing_ml",): (r"enhanc|(^|_)(ce|et)_", "non|unenh"),
    ("nonenhancing_ml", "flair_ml"): (r"non_?enh|unenh|flair|edema", ""),
    ("spd_mm2",): (r"(^|_)spd|sum_of_prod", ""),
}
WRONG_UNITS = {"_day": "week|month|year", "_days": "week|month|year", "_ml": "mm3|voxel", "_mm2": "cm2"}

Renames = Mapping[str, str]  # a column's name -> its header, as `column_name` gives it, or ABSENT


class Looseness(IntEnum):
    """How far the search for the columns that a table must have goes, so that the nearest name wins."""

    OWN_NAMES = 0
    COMMON_NAMES = 1
    ANY_ID = 2


def parse_renames(options: Iterable[str]) -> Renames:
    """Each as `--column` takes it: NAME=HEADER."""
    renames: dict[str, str] = {}
    for option in options:
        name, _, header = (column_name(part) for part in option.partition("="))
        if name not in KNOWN or not header:
            raise InputError(f"--column {option}: write NAME=HEADER, where NAME is one of {', '.join(KNOWN)}")
        if renames.setdefault(name, header) != header:
            raise InputError(f"--column {option}: {name} is already given as {renames[name]}")
        for ending, units in WRONG_UNITS.items():
            if f"_{name}".endswith(ending) and re.search(units, "".join(words_of(header))):
                raise InputError(f"--column {option}: {name} is in {ending[1:]}; convert that column first")
    return renames


def read_clinical_table(
    source: Path | Lines, required: Sequence[str], wanted: Collection[str], renames: Renames
) -> Table:
    """The table under gliometry's column names. `wanted` are the columns that may not be passed over in it."""

    renamed = tuple(renames.items())
    for looseness in Looseness:
        name = partial(_name, renames=renamed, required=tuple(required), looseness=looseness)
        try:
            table = (
                read_table(source, required, name)
                if isinstance(source, Path)
                else make_table(LINES, source, required, name)
            )
            break
        except MissingColumn as error:
            if looseness == Looseness.ANY_ID:
                raise InputError(f'{error}. --column NAME="HEADER" says which column is which') from None
    table = _with_common_names(table, renames)
    _refuse_lookalikes(table, wanted, renames)
    return table


def require_renamed(tables: Iterable[Table], renames: Renames) -> None:
    """A mistyped header must not pass for a column that nobody filled in."""
    unseen = {name: header for name, header in renames.items() if header != ABSENT}
    for table in tables:
        unseen = {name: header for name, header in unseen.items() if column_name(table.headers.get(name, "")) != header}
        if not unseen:
            return
    for name, header in unseen.items():
        raise InputError(f"--column {name}={header}: no clinical table has a column of that name")


def describe_columns(table: Table, used: Collection[str]) -> str:
    """Which columns count for what, for the log."""

    def described(name: str) -> str:
        return name if column_name(table.headers[name]) == name else f"{table.headers[name]!r} as {name}"

    text = "uses " + ", ".join(described(name) for name in table.columns if name in used)
    others = [table.headers[name] for name in table.columns if name and name not in used]
    return f"{text}; other columns: {', '.join(others)}" if others else text


def common_name(header: str) -> str:
    """The column that a header commonly stands for; otherwise its own name."""
    return _COMMON.get(_key(header), column_name(header))


def is_last_resort_id(header: str) -> bool:
    return _key(header) in map(_key, LAST_RESORT_IDS.split(","))


def _key(header: str) -> str:
    return "".join(words_of(header))


_COMMON = {_key(name): name for name in KNOWN} | {
    _key(one): name for name, text in (COMMON_NAMES | DAY_OR_DATE).items() for one in text.split(",")
}


@lru_cache(4096)
def _name(header: str, renames: tuple[tuple[str, str], ...], required: tuple[str, ...], looseness: Looseness) -> str:
    name, given = column_name(header), dict(renames)
    for column, renamed in renames:
        if name == renamed != ABSENT:
            return column
    if name in given:
        return f"{name}_unused"
    usual = common_name(header) if looseness >= Looseness.COMMON_NAMES else name
    if looseness == Looseness.ANY_ID and is_last_resort_id(header):
        usual = "participant_id"
    return usual if usual in required and usual not in given else name


def _with_common_names(table: Table, renames: Renames) -> Table:
    claims: dict[str, str] = {}
    for name in table.columns:
        meant = name if name in KNOWN else common_name(name)
        if meant in DAY_OR_DATE:
            meant += "_day" if _holds_days(table.by_column[name]) else "_date"
        # Beside a time to progression, a bare "event" could be either one's.
        if name == "event" and not any(re.search("pfs|prog", other) for other in table.columns):
            meant = "os_event"
        if meant not in KNOWN or meant in table.columns or meant in renames:
            continue
        if claims.setdefault(meant, name) != name:
            first, second = table.headers[claims[meant]], table.headers[name]
            raise InputError(
                f'{table.path}: {first!r} and {second!r} could both be {meant}; use --column {meant}="..."'
            )
    new = {name: meant for meant, name in claims.items()}
    headers = {new.get(name, name): header for name, header in table.headers.items()}
    return replace(table, columns=[new.get(name, name) for name in table.columns], headers=headers) if new else table


def _holds_days(cells: Iterable[str]) -> bool:
    """Eight digits are a date."""
    return all(NUMBER.fullmatch(cell) and len(cell) < 8 for cell in cells if cell and cell.lower() not in MISSING)


def _refuse_lookalikes(table: Table, wanted: Collection[str], renames: Renames) -> None:
    if found := _lookalike(tuple(table.columns), frozenset(wanted), frozenset(renames)):
        name, meant = found
        header = table.headers[name]
        raise InputError(
            f"{table.path}: the column {header!r} looks like {' or '.join(meant)}, which the table lacks. "
            f'If it is, pass --column {meant[0]}="{header}"; if not, --column {meant[0]}={ABSENT}'
        )


@lru_cache(256)
def _lookalike(
    columns: tuple[str, ...], wanted: frozenset[str], settled: frozenset[str]
) -> tuple[str, tuple[str, ...]] | None:
    present = settled | set(columns)
    for family, (pattern, unless) in LOOKALIKES.items():
        if family[0] not in wanted or present & set(family):
            continue
        if family[0] == "os_event" and not present & set(SURVIVAL_TIME):
            continue
        if family[0] == "last_contact_date" and "death_date" not in present:
            continue
        for name in columns:
            words = "_".join(words_of(name))
            if name in KNOWN or (unless and re.search(unless, words)):
                continue
            if re.search(pattern, words) or difflib.get_close_matches(words, family, cutoff=0.88):
                return name, family
    return None
