"""The recurrence map of one exam, at the participant level."""

from pathlib import Path
from typing import Any

from bidsapp.derivatives.finished import SegmentedExam
from bidsapp.errors import require_extra
from bidsapp.files import sha256
from bidsapp.imaging.image import volume_ml
from bidsapp.imaging.workers import Workers
from bidsapp.inference.model_folder import read_manifest
from bidsapp.report.study_panels import risk_panels
from bidsapp.studies.files import StudyFiles, write_exam_table, write_study_image
from bidsapp.studies.maps import content_hashes, find_series

COLUMNS = {
    "around": "What distances count from: the cavity, or before surgery the tumor core.",
    "peritumoral_ml": "Label 2 of the tumor mask, where the map is made.",
    "predicted_ml": "The part of it above the threshold.",
    "threshold": "Otsu's threshold of this exam's distance-corrected probabilities.",
    "model": "The model's name and digest.",
    "reason": "Why a value in this row is n/a.",
}


def inputs(exam: SegmentedExam, folder: Path, operated: bool | None) -> list[Any]:
    """What the map depends on, besides the exam."""
    adc = find_series(exam.bids_root, exam.files, "adc")
    return [read_manifest(folder), operated, content_hashes(exam.bids_root, adc)]


def predict_exam(
    exam: SegmentedExam, files: StudyFiles, folder: Path, operated: bool | None, workers: Workers
) -> tuple[str, list[Any]]:
    """Write the map, its label and its table. Returns the report's text and panels."""
    require_extra("recurrence", "numba", "pywt")
    # numba takes a second to import, which a rerun with nothing to do need not pay.
    from bidsapp.studies.recurrence.model import read_exam, read_model, read_sequences
    from bidsapp.studies.recurrence.region import Unsuitable, on_grid
    from bidsapp.studies.recurrence.risk import corrected_risk

    model, manifest = read_model(folder)
    name, limit_mm = manifest.title, manifest.distance_mm
    try:
        if operated is None:
            raise Unsuitable("it is not known whether this scan precedes surgery; set its timepoint to preop or postop")
        region, scans = read_exam(exam, model.features, workers, operated=operated)
    except Unsuitable as reason:
        write_exam_table(files.table(), exam.files, [{"model": name, "reason": str(reason)}], COLUMNS)
        return f"No map: {reason}.", []

    risk = corrected_risk(model.probability(scans), region.distance_mm, limit_mm, manifest.distance_prior)
    probability, label = on_grid(region, risk.probability), on_grid(region, risk.label)
    around = "cavity" if operated else "tumor core"
    fields = {"Model": name, "ModelSHA256": manifest.files, "DistanceMM": limit_mm, "Threshold": risk.threshold}
    write_study_image(files.probability, probability, "Distance-corrected score of recurrence.", exam, **fields)
    write_study_image(files.mask(), label, "Predicted recurrence.", exam, Type="ROI", **fields)
    whole_ml, predicted_ml = round(volume_ml(region.mask), 4), round(volume_ml(label), 4)
    row = {"around": around, "peritumoral_ml": whole_ml, "predicted_ml": predicted_ml, "threshold": risk.threshold}
    write_exam_table(files.table(), exam.files, [row | {"model": name}], COLUMNS)

    text = [
        f"{predicted_ml:.1f} of the {whole_ml:.1f} mL of FLAIR abnormality score above this exam's Otsu threshold of "
        f"{risk.threshold:.2f}. Colors run from 0 (dark purple) through 0.5 (red) to 1 (pale yellow)."
        + (f" Scores are damped beyond {limit_mm:g} mm from the {around}." if limit_mm else ""),
        "They rank places within this patient, and are not the chance that the tumor recurs.",
        f"Model {name}. {manifest.summary}",
    ]
    if manifest.distance_prior and not manifest.distance_prior.classifier_weight:
        text.append(f"Its image features added nothing in training, so this map is distance from the {around} alone.")
    if not operated:
        text.append("It was trained on scans after surgery, and not scored on scans before it.")
    if sha256(exam.source("t1c")) in manifest.training_scans:
        text.append("It was trained on this very scan.")
    brain = exam.mask("brain")
    return " ".join(text), risk_panels(read_sequences(exam, brain)["t1c"], brain, probability, region.mask, label)
