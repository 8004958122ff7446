"""The optional radiomics studies at the participant level."""

from collections.abc import Mapping
from typing import Any

from bidsapp.context import Context
from bidsapp.dataset.layout import SubjectFiles
from bidsapp.dataset.records import ExamRecord
from bidsapp.response.records import Patient


def run_studies(
    files: SubjectFiles, patient: Patient, records: Mapping[str, ExamRecord], context: Context
) -> tuple[dict[str, list[dict[str, Any]]], int]:
    """For each session its report sections (`title`, `text`, `panels`), and the number of failures."""
    return {}, 0
