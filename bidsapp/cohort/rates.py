"""Response rates."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import pandas as pd

from bidsapp.cohort.agreement import proportion
from bidsapp.cohort.facts import in_natural_order
from bidsapp.cohort.patients import PatientRow
from bidsapp.cohort.survival import EVERYONE
from bidsapp.response.records import BEST_FIRST, Rano


@dataclass(frozen=True)
class RateRow:
    measure: Annotated[str, "The kind of call."]
    best_response: Annotated[str, "The best call up to progression; a response must hold for 4 weeks."]
    count: Annotated[int, "Patients with it."]
    n: Annotated[int, "Patients with an assessed follow-up."]
    rate_percent: Annotated[float | None, "count over n."]
    ci_low_percent: Annotated[float | None, "The lower 95% limit. Clopper-Pearson."]
    ci_high_percent: Annotated[float | None, "The upper 95% limit. Clopper-Pearson."]
    group: Annotated[str, "all, or one value of the column in by."] = EVERYONE
    by: Annotated[str | None, "The column that the groups are values of."] = None


def response_rates(patients: Sequence[PatientRow], groups: pd.DataFrame) -> list[RateRow]:
    """Best confirmed responses, among the patients who have an assessed follow-up. `groups` is indexed by patient."""
    rows = _rates(patients)
    for by, values in groups.items():
        for group in in_natural_order(set(values.dropna())):
            own = [row for row in patients if values[row.participant_id] == group]
            rows += [replace(row, group=group, by=by) for row in _rates(own)]
    return rows


def _rates(patients: Sequence[PatientRow]) -> list[RateRow]:
    outcomes = {"rano_2d": [row.diameters for row in patients], "rano_volume": [row.volume for row in patients]}
    rows = []
    for measure, found in outcomes.items():
        best = Counter(outcome.best_response for outcome in found if outcome.best_response)
        counts: dict[str, int] = {call: best[call] for call in BEST_FIRST}
        counts["CR or PR"] = best[Rano.CR] + best[Rano.PR]
        for name, count in counts.items():
            rate, low, high = (None if share is None else 100 * share for share in proportion(count, best.total()))
            rows.append(RateRow(measure, name, count, best.total(), rate, low, high))
    return rows
