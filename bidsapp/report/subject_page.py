"""sub-X.html: one file that works offline."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib import resources
from typing import Any

import numpy as np
import PIL.ImageColor

from bidsapp.derivatives.layout import SubjectFiles
from bidsapp.derivatives.marks import Mark, Marks
from bidsapp.derivatives.measures import NOT_VALIDATED, Measurements, shown_rows
from bidsapp.derivatives.records import ExamRecord
from bidsapp.files import read_json
from bidsapp.imaging.image import Image
from bidsapp.imaging.nifti import encode_image
from bidsapp.imaging.resample import resample_labels
from bidsapp.labels import LABEL_COLORS, LABEL_TITLES, SEQUENCE_TITLES, Phase
from bidsapp.measure.rows import BurdenRow, LesionRow, QualityRow
from bidsapp.report.exam_panels import visit_panels
from bidsapp.report.pages import render
from bidsapp.report.panels import Panel
from bidsapp.report.timeline import timeline_charts
from bidsapp.response.assess import Assessment
from bidsapp.response.rows import ResponseRow

VIEWER = "niivue-0.69.0.umd.js.gz"


@dataclass(frozen=True)
class SubjectResults:
    """The mappings are by session."""

    assessment: Assessment
    measured: Measurements
    records: Mapping[str, ExamRecord]
    previews: Mapping[str, Image]
    tumors: Mapping[str, Image]
    to_first: Mapping[str, np.ndarray]
    sections: Mapping[str, Sequence[Mapping[str, Any]]]  # of the radiomics studies


@dataclass(frozen=True)
class Session:
    """A visit without images has only its response row."""

    response: ResponseRow
    mark: Mark
    burden: BurdenRow | None = None
    quality: QualityRow | None = None
    record: ExamRecord | None = None
    panels: Mapping[str, list[Panel]] = field(default_factory=dict)
    lesions: Sequence[LesionRow] = ()
    volumes: Sequence[str] = ()  # for the viewer, in base 64
    caveat: str | None = None


def subject_page(files: SubjectFiles, results: SubjectResults, marks: Marks) -> str:
    assessment, responses = results.assessment, shown_rows(results.assessment, results.measured)
    previews, tumors = (
        {name: image.moved(results.to_first[name]) for name, image in images.items()}
        for images in (results.previews, results.tumors)
    )
    finished = [record for record in results.records.values() if not record.error]
    script = resources.files("bidsapp.report").joinpath("vendor", VIEWER).read_bytes()
    return render(
        "subject.html",
        subject=files.subject,
        patient=assessment.patient,
        criteria=assessment.course.criteria,
        sessions=[_session(files, row, results, marks) for row in responses],
        sections=results.sections,
        charts=timeline_charts(assessment.patient, responses, results.measured.burden),
        visits=visit_panels(previews, tumors) if len(previews) > 1 else [],
        legend=[(LABEL_TITLES[value], color) for value, color in LABEL_COLORS.items()],
        label_rgb=[PIL.ImageColor.getrgb(color) for color in LABEL_COLORS.values()],
        sequence_titles=SEQUENCE_TITLES,
        model_names=sorted({model["Name"] for record in finished for model in record.models.values()}),
        viewer_script=_text(script) if previews else None,
    )


def _session(files: SubjectFiles, response: ResponseRow, results: SubjectResults, marks: Marks) -> Session:
    name, measured = response.session_id, results.measured
    session = Session(response, marks.of(files.subject, name))
    if (record := results.records.get(name)) is None:
        return session
    burden = next(row for row in measured.burden if row.session_id == name)
    quality = next(row for row in measured.quality if row.session_id == name)
    session = replace(session, burden=burden, quality=quality, record=record)
    if record.error:
        return session
    volumes = [files.exam(name).preview.read_bytes()]
    if tumor := results.tumors.get(name):
        volumes.append(encode_image(resample_labels(tumor, results.previews[name].grid)))
    unvalidated = burden.postop_validated is False and record.phase != Phase.BEFORE
    return replace(
        session,
        panels=read_json(files.exam(name).panels),
        lesions=[lesion for lesion in measured.lesions if lesion.session_id == name],
        volumes=[_text(volume) for volume in volumes],
        caveat=NOT_VALIDATED if unvalidated else None,
    )


def _text(content: bytes) -> str:
    return base64.b64encode(content).decode()
