"""sub-X.html: one file that works offline."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bidsapp.derivatives.layout import SubjectFiles
from bidsapp.derivatives.marks import Marks
from bidsapp.derivatives.measures import Measurements
from bidsapp.derivatives.records import ExamRecord
from bidsapp.files import read_json
from bidsapp.imaging.image import Image, cropped
from bidsapp.imaging.nifti import read_image
from bidsapp.imaging.resample import resample_labels
from bidsapp.report.conclusion import conclude
from bidsapp.report.exam_panels import tumor_focus_mm
from bidsapp.report.layers import Plain, described, diameters, embedded_image, embedded_mask
from bidsapp.report.methods import describe_methods
from bidsapp.report.pages import niivue_zipped, render
from bidsapp.report.panels import Panel
from bidsapp.report.timeline import timeline_charts
from bidsapp.report.visit_strips import Pictured, visit_strips
from bidsapp.report.visits import ShownVisit, shown_visits
from bidsapp.response.assess import Assessment

KEY_PICTURES = 2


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


def subject_page(files: SubjectFiles, results: SubjectResults, marks: Marks) -> str:
    assessment = results.assessment
    visits = shown_visits(assessment, results.measured, marks)
    conclusion = conclude(assessment, visits)
    pictured = {name: _pictured(files, name, results) for name in results.previews}
    panels = {name: read_json(files.exam(name).panels) for name in pictured}
    key = next((visit for visit in visits if visit.session_id == conclusion.key_session), None)
    return render(
        "subject.html",
        subject=files.subject,
        patient=assessment.patient,
        criteria=assessment.course.criteria,
        visits=visits,
        conclusion=conclusion,
        key_pictures=_key_pictures(key, panels[key.session_id]) if key else [],
        records=results.records,
        panels=panels,
        sections=results.sections,
        charts=timeline_charts(assessment, visits),
        strips=visit_strips(visits, pictured),
        methods=describe_methods([assessment], results.measured, marks),
        viewed=_viewed(visits, pictured),
        niivue=base64.b64encode(niivue_zipped()).decode(),
    )


def _pictured(files: SubjectFiles, name: str, results: SubjectResults) -> Pictured:
    previews = {results.records[name].reference: results.previews[name]}
    if (path := files.exam(name).flair_preview).exists():
        previews["flair"] = read_image(path)
    return Pictured(previews, results.tumors.get(name), results.to_first[name])


def _key_pictures(visit: ShownVisit, panels: Mapping[str, list[Panel]]) -> list[Panel]:
    """The visit's new lesions and then its largest; without any, its tumor."""
    found = [(visit.lesions[panel["rank"]], panel) for panel in panels["diameters"][: len(visit.lesions)]]
    found.sort(key=lambda pair: pair[0].role != "new since baseline")
    chosen = [
        panel | {"detail": f"lesion {lesion.row.lesion_id}: {lesion.size_mm} mm, {lesion.role}"}
        for lesion, panel in found
    ]
    chosen = chosen or [panel | {"detail": panel["title"]} for panel in panels["tumor"][:1]]
    return [panel | {"title": visit.caption} for panel in chosen[:KEY_PICTURES]]


def _viewed(visits: Sequence[ShownVisit], pictured: Mapping[str, Pictured]) -> Plain | None:
    """What the viewer shows. Its space is the first visit's."""
    if not pictured:
        return None
    found = []
    for visit in (visit for visit in visits if visit.session_id in pictured):
        own = pictured[visit.session_id]
        preview = own.previews[own.reference]
        masks = {"brain": preview.with_data(preview.data > 0)}
        if own.tumor:
            masks["tumor"] = cropped(resample_labels(own.tumor, preview.grid))
        focus_mm = tumor_focus_mm(own.tumor) if own.tumor else None
        found.append(
            {
                "session": visit.session_id,
                "caption": visit.caption,
                "fromView": np.linalg.inv(own.to_first).tolist(),
                "toView": own.to_first.tolist(),
                "images": [{"name": name} | embedded_image(image) for name, image in own.previews.items()],
                "masks": {kind: embedded_mask(mask) for kind, mask in masks.items()},
                "lesions": diameters(visit.lesions),
                "focus": (preview.grid.center_mm if focus_mm is None else focus_mm).tolist(),
            }
        )
    first = next(iter(pictured.values()))
    grid = first.previews[first.reference].moved(first.to_first).grid
    # The others may reach a little further, as a brain does once a mass is gone.
    wider = grid.crop(tuple(slice(-4, side + 4) for side in grid.shape))
    return {"space": described(wider), "visits": found}
