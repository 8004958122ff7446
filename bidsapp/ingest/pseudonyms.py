"""Participant and session ids for the plan's new rows. An id that was once given never changes."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import count, product
from string import ascii_uppercase

from bidsapp.errors import InputError
from bidsapp.ingest.plan import PlanRow
from bidsapp.ingest.records import Kind, Origin, in_time, study_of

ONE_EXAM_DAYS = 7  # a study may be finished a few days later; scans further apart are two visits
WHO = "whose scan it is, is not known: fill in participant_id"


def assign_ids(rows: Sequence[PlanRow], *, keep_ids: bool) -> list[PlanRow]:
    """A study gets ids once it has a series that is not `other`."""
    studies = defaultdict(list)
    for place, row in enumerate(rows):
        if row.record:
            studies[study_of(row.origin) if row.origin.patient else ("", "", row.token)].append(place)
    ids, assigned = _Ids(rows, keep_ids), list(rows)
    for places in sorted(studies.values(), key=lambda places: in_time(rows[places[0]].origin)):
        study = [rows[place] for place in places]
        if all(row.kind is Kind.OTHER for row in study):
            continue
        for place in places:
            row = rows[place]
            if all(row.session):
                continue
            if participant := row.participant_id or ids.participant(row.origin):
                assigned[place] = _with_ids(row, participant, row.session_id or ids.session(participant, row.origin))
            elif row.kind.imported:
                assigned[place] = replace(row, problem=WHO)
    return assigned


def check_sessions(rows: Sequence[PlanRow]) -> None:
    """A slip in the plan must not make one exam of two visits."""
    sessions = defaultdict(list)
    for row in rows:
        if row.wanted:
            sessions[row.session].append(row)
    for session, members in sessions.items():
        dates = [float(row.origin.time.toordinal()) for row in members if row.origin.time]
        days = dates or [row.origin.day for row in members if row.origin.day is not None]
        if days and (span := max(days) - min(days)) > ONE_EXAM_DAYS:
            raise InputError(
                f"the plan puts scans {span:g} days apart in {' '.join(session)}; give each its own session"
            )
        for kind in (Kind.MASK, Kind.ADC, Kind.DSC):
            if sum(row.kind is kind for row in members) > 1:
                raise InputError(f"the plan gives {' '.join(session)} more than one {kind}; set the others to other")


def shared_ids(rows: Sequence[PlanRow]) -> list[list[str]]:
    """The participants that gliometry told apart though the source gives them one id."""
    owners = defaultdict(set)
    for row in rows:
        if row.record and row.participant_id and row.participant_id == row.record.participant_id:
            owners[row.origin.patient].add(row.participant_id)
    return [sorted(names) for names in owners.values() if len(names) > 1]


def _with_ids(row: PlanRow, participant: str, session: str) -> PlanRow:
    proposed = {
        name: value
        for name, value in (("participant_id", participant), ("session_id", session))
        if not getattr(row, name)
    }
    record = row.record and row.record.model_copy(update=proposed)
    return replace(row, participant_id=participant, session_id=session, record=record)


def _same_person(one: str, other: str) -> bool:
    """Only two birth dates, two family names or two folders can contradict each other."""
    return one == other or one.partition(":")[0] != other.partition(":")[0]


def _plain(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9]", "", re.sub(r"^(sub|ses)-", "", text))


class _Ids:
    """The ids in use, and the next ones."""

    def __init__(self, rows: Sequence[PlanRow], keep_ids: bool) -> None:
        self._keep_ids = keep_ids
        self._people: dict[str, dict[Origin, str]] = defaultdict(dict)  # by the source's id
        self._visits: dict[tuple[str, str], str] = {}  # by participant and study
        self._sessions: dict[str, set[str]] = defaultdict(set)  # by participant
        for row in rows:
            if row.record and row.record.participant_id:
                self._sessions[row.record.participant_id].add(row.record.session_id)
            if row.participant_id:
                self._sessions[row.participant_id].add(row.session_id)
                self._people[row.origin.patient].setdefault(row.origin, row.participant_id)
            if all(row.session):
                self._visits.setdefault((row.participant_id, row.origin.study), row.session_id)
        self._numbers = count(_highest(self._sessions) + 1)

    def participant(self, origin: Origin) -> str:
        """Empty if the source names nobody, or if the plan has split this id between participants."""
        if not origin.patient:
            return ""
        known = self._people[origin.patient]
        if origin not in known:
            alike = {name for other, name in known.items() if other.person == origin.person} or {
                name for other, name in known.items() if _same_person(other.person, origin.person)
            }
            if len(alike) > 1:
                return ""
            known[origin] = alike.pop() if alike else self._new_participant(origin)
        return known[origin]

    def session(self, participant: str, origin: Origin) -> str:
        if (participant, origin.study) not in self._visits:
            self._visits[participant, origin.study] = _new_session(origin, self._sessions[participant])
            self._sessions[participant].add(self._visits[participant, origin.study])
        return self._visits[participant, origin.study]

    def _new_participant(self, origin: Origin) -> str:
        name = f"sub-{_plain(origin.patient)}"
        if not (origin.public or self._keep_ids) or name == "sub-":
            name = next(name for number in self._numbers if (name := f"sub-{number:03}") not in self._sessions)
        elif name in self._sessions:
            raise InputError(f"two patients would both be {name}; leave out --keep-ids, or import them separately")
        self._sessions[name] = set()
        return name


def _highest(labels: Collection[str]) -> int:
    return max((int(label[4:]) for label in labels if re.fullmatch(r"...-\d{1,5}", label)), default=0)


def _new_session(origin: Origin, taken: Collection[str]) -> str:
    if origin.visit and not origin.time:
        # week-003-1 must not come to look like week 31. A long number may be a date or an accession number.
        name = f"ses-{_plain(re.sub(r'(?<=[0-9])[^A-Za-z0-9]+(?=[0-9])', 'n', origin.visit))}"
        if name not in (*taken, "ses-") and not re.search(r"\d{5}|\dn\d+n\d", name):
            return name
    if origin.time or origin.day is not None or not any(taken):
        return f"ses-{_highest(taken) + 1:02}"
    # Numbers would be taken for an order in time, which is not known.
    letters = ("".join(word) for length in count(1) for word in product(ascii_uppercase, repeat=length))
    return next(name for word in letters if (name := f"ses-undated{word}") not in taken)
