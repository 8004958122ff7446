"""sub-X.html: one file that works offline."""

import base64
from collections.abc import Mapping
from importlib import resources
from typing import Any

import PIL.ImageColor

from bidsapp.derivatives.layout import SubjectFiles
from bidsapp.derivatives.marks import Marks, mark_of
from bidsapp.derivatives.measures import NOT_VALIDATED
from bidsapp.derivatives.records import ExamRecord
from bidsapp.files import read_json
from bidsapp.imaging.nifti import encode_image
from bidsapp.imaging.resample import resample_labels
from bidsapp.labels import LABEL_COLORS, LABEL_TITLES, SEQUENCE_TITLES
from bidsapp.report.exam_panels import visit_panels
from bidsapp.report.pages import render
from bidsapp.report.timeline import timeline_charts
from bidsapp.response.records import Criteria
from bidsapp.workflows.subject import Measured

VIEWER = "niivue-0.69.0.umd.js.gz"


def subject_page(
    files: SubjectFiles,
    measured: Measured,
    records: Mapping[str, ExamRecord],
    criteria: Criteria,
    marks: Marks,
    sections: Mapping[str, list[dict[str, Any]]],
) -> str:
    tables = measured.tables
    response = {row["session_id"]: row for row in tables["response"]}
    rows = [
        burden | quality | response[burden["session_id"]] for burden, quality in zip(tables["burden"], tables["qc"])
    ]
    sessions = [_session(files, row, measured, records[row["session_id"]], marks) for row in rows]
    previews, tumors = (
        {name: image.moved(measured.to_first[name].moving_to_fixed) for name, image in images.items()}
        for images in (measured.previews, measured.tumors)
    )
    script = resources.files("bidsapp.report").joinpath("vendor", VIEWER).read_bytes()
    return render(
        "subject.html",
        subject=files.subject,
        patient=measured.patient,
        criteria=criteria,
        sessions=sessions,
        sections=sections,
        charts=timeline_charts(measured.patient, rows),
        visits=visit_panels(previews, tumors) if len(previews) > 1 else [],
        legend=[(LABEL_TITLES[value], color) for value, color in LABEL_COLORS.items()],
        label_rgb=[PIL.ImageColor.getrgb(color) for color in LABEL_COLORS.values()],
        sequence_titles=SEQUENCE_TITLES,
        model_names=sorted({model["Name"] for record in records.values() for model in record.models.values()}),
        viewer_script=_text(script) if previews else None,
    )


def _session(
    files: SubjectFiles, row: dict[str, Any], measured: Measured, record: ExamRecord, marks: Marks
) -> dict[str, Any]:
    name = row["session_id"]
    mark, note = mark_of(marks, files.subject, name)
    session = {"row": row, "record": record, "mark": mark, "note": note}
    if record.error:
        return session
    preview, tumor = measured.previews[name], measured.tumors.get(name)
    volumes = [files.exam(name).preview.read_bytes()]
    volumes += [encode_image(resample_labels(tumor, preview.grid))] if tumor else []
    unvalidated = row.get("postop_validated") is False and record.phase != "before"
    return session | {
        "panels": read_json(files.exam(name).panels),
        "lesions": [lesion for lesion in measured.tables["lesions"] if lesion["session_id"] == name],
        "volumes": [_text(volume) for volume in volumes],
        "caveat": NOT_VALIDATED if unvalidated else None,
    }


def _text(content: bytes) -> str:
    return base64.b64encode(content).decode()
