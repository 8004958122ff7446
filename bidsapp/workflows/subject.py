"""One subject: saved masks in, measurement tables out."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from nibabel.affines import apply_affine

from bidsapp.derivatives.columns import SUBJECT_TABLES, write_described
from bidsapp.derivatives.layout import SubjectFiles
from bidsapp.derivatives.masks import read_saved
from bidsapp.derivatives.measures import Rows, overlaps_text, with_measures
from bidsapp.derivatives.records import ExamRecord, mask_hashes, write_transforms
from bidsapp.derivatives.template_space import Template, write_in_template
from bidsapp.files import fingerprint
from bidsapp.imaging.image import Image, cropped, volume_ml
from bidsapp.imaging.nifti import read_image
from bidsapp.imaging.registration import Alignment, make_moving, make_target, register
from bidsapp.imaging.workers import Workers
from bidsapp.labels import LABELS
from bidsapp.measure.lesions import Finding, find_lesions
from bidsapp.measure.quality import doubts
from bidsapp.measure.tracking import Track, track_lesions
from bidsapp.measure.volumes import NEED_FLAIR, tumor_volumes
from bidsapp.response.assess import assess
from bidsapp.response.records import Criteria, Patient

SPD_LESIONS = 5
NO_FLAIR = "no FLAIR that covers the tumor, without which the model's non-enhancing volumes are unreliable"
FAILED_DOUBT = 100.0


@dataclass(frozen=True)
class Measured:
    tables: dict[str, Rows]  # by the names of SUBJECT_TABLES
    patient: Patient  # with its measurements
    tumors: dict[str, Image]  # by session, cropped
    previews: dict[str, Image]
    to_first: dict[str, Alignment]


def measure_subject(
    files: SubjectFiles,
    patient: Patient,
    records: Mapping[str, ExamRecord],
    criteria: Criteria,
    workers: Workers,
    template: Template | None,
    rejected: Mapping[str, str],
) -> Measured:
    """Measure the masks as they are on disk, assess response, and write the subject's tables."""
    visits = [visit for visit in patient.visits if visit.session_id in records]
    done = [visit.session_id for visit in visits if not records[visit.session_id].error]
    previews = {name: read_image(files.exam(name).preview) for name in done}
    to_first = _align_sessions(files, previews, workers)

    burden, tumors, findings = [], {}, {}
    for visit in visits:
        name, record = visit.session_id, records[visit.session_id]
        row: dict[str, Any] = {"session_id": name, "day": visit.day, "day_zero": patient.day_zero}
        burden.append(row)
        if record.error:
            row |= {"status": "failed", "reason": record.error}
            continue
        row |= {
            "status": "brain_only",
            "reason": "no post-contrast T1",
            "brain_ml": round(volume_ml(read_saved(files.exam(name).mask("brain"), "brain").image), 4),
            "sequences": " ".join(record.to_reference),
            "slice_mm": record.slice_mm,
            "phase": record.phase,
            "masks_sha256": fingerprint(mask_hashes(files.exam(name))),
        }
        if "tumor" in record.origins:
            mask = read_saved(files.exam(name).mask("tumor"), "tumor")
            tumor = cropped(mask.image)
            tumors[name], findings[name] = tumor.with_data(tumor.data.copy()), find_lesions(tumor)
            row |= _tumor_columns(tumor, mask.origin, findings[name], record)
            row["lesions_tracked"] = not to_first[name].failed

    places = write_in_template(files, previews, records, template, workers) if template else {}
    moved = {
        name: [apply_affine(to_first[name].moving_to_fixed, f.points_mm) for f in found]
        for name, found in findings.items()
    }
    lesions = [
        {"session_id": name}
        | _lesion_columns(finding, track)
        | (places[name](finding.points_mm) if name in places else {})
        for name, tracks in track_lesions(moved).items()
        for finding, track in zip(findings[name], tracks)
    ]
    patient = with_measures(patient, burden, lesions, rejected)
    tables = {
        "burden": burden,
        "lesions": lesions,
        "response": [row for row in assess(patient, criteria) if row["session_id"] in records],
        "qc": [_quality_row(row, records[row["session_id"]], to_first) for row in burden],
    }
    # The burden table goes last, since the group level takes it as the sign that the rest are current.
    for name in reversed(SUBJECT_TABLES):
        write_described(files.table(name), tables[name], SUBJECT_TABLES[name])
    return Measured(tables, patient, tumors, previews, to_first)


def _align_sessions(files: SubjectFiles, previews: Mapping[str, Image], workers: Workers) -> dict[str, Alignment]:
    if not previews:
        return {}
    first, *later = previews
    alignments = {first: Alignment(np.eye(4), 0, 1)}
    if later:
        target = make_target(previews[first], previews[first].with_data(previews[first].data > 0))
        jobs = {name: workers.submit(register, target, make_moving(previews[name])) for name in later}
        for name, job in jobs.items():
            alignments[name] = job.result()
            write_transforms(files.exam(name), name, first, alignments[name].moving_to_fixed)
    return alignments


def _tumor_columns(tumor: Image, origin: str, findings: list[Finding], record: ExamRecord) -> dict[str, Any]:
    products = sorted((finding.long_mm * finding.short_mm for finding in findings if finding.measurable), reverse=True)
    row: dict[str, Any] = {"status": "ok", "reason": None, "mask_origin": origin, **tumor_volumes(tumor)}
    row["spd_mm2"] = round(float(sum(products[:SPD_LESIONS])), 2)
    flair_usable = record.flair_usable
    if origin == "model" and (model := record.models.get("tumor")):
        row |= {"model": f"{model['Name']} {model['Digest'][:8]}", "postop_validated": model["ValidatedAfterSurgery"]}
        row["sequences"] = " ".join(name for name in record.to_reference if name in model["Sequences"])
        flair_usable &= "flair" in model["Sequences"]
        if lacking := [name for name in LABELS if name not in model["Labels"]]:
            row |= dict.fromkeys([f"{name}_ml" for name in lacking] + NEED_FLAIR * ("flair" in lacking))
            row["reason"] = f"the model has no label for {' or '.join(lacking)}"
    if origin == "model" and not flair_usable:
        row |= dict.fromkeys(NEED_FLAIR)
        row["reason"] = "; ".join(filter(None, [row["reason"], NO_FLAIR]))
    return row


def _lesion_columns(finding: Finding, track: Track) -> dict[str, Any]:
    long_ends, short_ends = (" ".join(f"{value:.2f}" for value in ends.ravel()) for ends in finding.ends_mm)
    return {
        "lesion_id": track.lesion_id,
        "volume_ml": round(finding.volume_ml, 4),
        "long_mm": finding.long_mm,
        "short_mm": finding.short_mm,
        "measurable": finding.measurable,
        "product_mm2": round(finding.long_mm * finding.short_mm, 2),
        "change": track.change,
        "overlaps": overlaps_text(track.overlaps),
        "long_ends_mm": f"({long_ends})",
        "short_ends_mm": f"({short_ends})",
    }


def _quality_row(burden: Mapping[str, Any], record: ExamRecord, to_first: Mapping[str, Alignment]) -> dict[str, Any]:
    name = burden["session_id"]
    row = {"session_id": name, "status": burden["status"], "notes": "; ".join(record.notes)}
    if record.error:
        return row | {"doubt": FAILED_DOUBT, "warnings": record.error}
    measures = record.quality | {"brain_ml": burden["brain_ml"]}
    if name != next(iter(to_first)):
        measures["session_registration"] = round(to_first[name].sharpness, 4)
    if burden.get("mask_origin") != "model":
        measures.pop("uncertainty", None)
    # Two headers, or a mask and its image, that contradict each other.
    found = doubts(measures) + [(1.0, note) for note in record.notes if "disagree" in note]
    if burden.get("mask_origin") == "model" and record.phase is None and (burden["cavity_ml"] or 0) >= 1:
        found.append((1.0, "a cavity was found, but it is not known whether there was surgery: give a timepoint"))
    warnings = "; ".join(warning for doubt, warning in found if doubt >= 1)
    return row | measures | {"doubt": round(min(max(found)[0], FAILED_DOUBT - 1), 2), "warnings": warnings}
