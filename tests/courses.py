"""Patients written in a line."""

from dataclasses import fields

from bidsapp.response.assess import assess
from bidsapp.response.records import Patient, Scan, Visit
from bidsapp.settings import Criteria

OF_A_SCAN = {field.name for field in fields(Scan)}


def v(ml, day=None, **facts):
    return {"enhancing_ml": ml} | ({} if day is None else {"day": day}) | facts


def visit(name, facts):
    scan = Scan(**{key: value for key, value in facts.items() if key in OF_A_SCAN})
    return Visit(name, scan=scan, **{key: value for key, value in facts.items() if key not in OF_A_SCAN})


def patient(*visits, **facts):
    """A visit is its enhancing mL, or a dict of fields. They are 100 days apart unless they say otherwise."""
    given = [each if isinstance(each, dict) else v(each) for each in visits]
    return Patient("p", tuple(visit(f"s{i}", {"day": 100 * i} | each) for i, each in enumerate(given)), **facts)


def column(name, *visits, version="2.0", **facts):
    return [getattr(row, name) for row in assess(patient(*visits, **facts), Criteria(version)).rows]
