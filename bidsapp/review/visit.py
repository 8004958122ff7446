"""All that the review page needs to know of a visit, but for the voxels."""

import numpy as np

from bidsapp.derivatives.layout import ExamFiles
from bidsapp.derivatives.masks import mask_hashes
from bidsapp.errors import InputError
from bidsapp.report.conclusion import conclude
from bidsapp.report.exam_panels import tumor_focus_mm
from bidsapp.report.layers import Plain, described, diameters
from bidsapp.report.pages import render
from bidsapp.report.visits import ShownVisit
from bidsapp.review.edits import earlier_versions
from bidsapp.review.exam import open_exam, to_first_session
from bidsapp.review.study import Study


def describe_visit(study: Study, files: ExamFiles) -> Plain:
    assessment, visits = study.assessed(files.subject)
    visit = next((visit for visit in visits if visit.session_id == files.session_id and visit.burden), None)
    if visit is None:
        raise InputError(f"{files.title} has not been through the participant level.")
    headline = conclude(assessment, visits).headline
    html = render(
        "review_visit.html", visit=visit, visits=visits, headline=headline, criteria=assessment.course.criteria
    )
    found = {"subject": files.subject, "session": files.session_id, "html": html, "mark": vars(visit.mark)}
    if not visit.has_pictures:
        return found

    # Before any voxel is read: if a mask changes in between, a save on it is refused.
    versions = mask_hashes(files)
    exam = open_exam(study.bids_root, files)
    grid, box = exam.view()
    focus_mm = tumor_focus_mm(exam.mask("tumor")) if "tumor" in versions and not visit.lesions else None
    pictured = [one for one in visits if one.has_pictures]
    return found | {
        "versions": versions,
        "history": earlier_versions(files),
        "space": described(grid) | {"offset": [side.start for side in box]},
        "focus": (grid.center_mm if focus_mm is None else focus_mm).tolist(),
        "contrast": exam.record.reference == "t1c",
        "visits": [_placed(study, files, one, visit, pictured) for one in pictured],
        "beside": _usual_comparison(visit, pictured),
    }


def _placed(study: Study, here: ExamFiles, other: ShownVisit, visit: ShownVisit, pictured: list[ShownVisit]) -> Plain:
    files = study.exam(here.subject, other.session_id)
    exam, row = open_exam(study.bids_root, files), visit.response
    sessions = [one.session_id for one in pictured]
    to_view = np.linalg.solve(to_first_session(here, sessions), to_first_session(files, sessions))
    roles = {
        "baseline": row.baseline_session == other.session_id,
        "nadir": other.session_id in (row.spd_nadir_session, row.enhancing_nadir_session),
        "NOT ALIGNED": any(one.burden and one.burden.lesions_tracked is False for one in (visit, other)),
    }
    role = ", ".join(name for name, holds in roles.items() if holds and other is not visit)
    return {
        "session": other.session_id,
        "caption": f"{other.caption} (its {role})" if role else other.caption,
        "sequences": exam.sequences,
        "masks": list(exam.record.origins),
        "lesions": diameters(other.lesions),
        "toView": to_view.tolist(),
        "fromView": np.linalg.inv(to_view).tolist(),
    }


def _usual_comparison(visit: ShownVisit, pictured: list[ShownVisit]) -> str | None:
    """The nadir, else the baseline, else the visit before, else the one after."""
    row, index = visit.response, pictured.index(visit)
    others = [one.session_id for one in [*pictured[:index][::-1], *pictured[index + 1 :]]]
    wanted = [row.spd_nadir_session, row.enhancing_nadir_session, row.baseline_session, *others]
    return next((name for name in wanted if name in others), None)
