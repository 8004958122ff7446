"""Compare the classifiers and the regions on labelled sessions, and fit one model."""

import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bidsapp.derivatives.columns import PARTICIPANT, SESSION
from bidsapp.errors import InputError
from bidsapp.inference.model_folder import refuse_existing_model
from bidsapp.studies.hotspots.classifiers import balanced_errors, fit_classifier, leave_one_patient_out, select_features
from bidsapp.studies.hotspots.model import TASK, absent_regions, imputed
from bidsapp.studies.hotspots.tables import (
    CALL,
    LABELS,
    REGION_SETS,
    Feature,
    Label,
    feature_rows,
    read_labels,
    sessions_of,
)
from bidsapp.studies.models import write_results, write_study_model

logger = logging.getLogger(__name__)

MIN_PATIENTS = 3  # of each label, so that every fold keeps two
ARM = {
    "regions": "hotspot (with extended edema) or plain (enhancing and edema).",
    "imputation": "Whether sessions that lack the enhancing or the edema region take part.",
}
CLASSIFIER = {"classifier": "svm, lda, rusboost or bagging."}
ERRORS = {
    **ARM,
    **CLASSIFIER,
    "time_point": "As in the labels; weighted, their mean by patients; or pooled, all sessions as one.",
    "patients": "Patients at the time point.",
    "responsive": "Sessions with that label.",
    "progressive": "Sessions with that label.",
    "ber": "The mean of the two labels' error rates, leaving one patient out; with one label only, its error rate.",
    "reason": "Why ber is n/a.",
}
PREDICTIONS = {
    **ARM,
    **CLASSIFIER,
    **PARTICIPANT,
    **SESSION,
    "label": "As given.",
    "call": "By the classifier that was fitted without this patient.",
    "score": CALL["score"],
}
SELECTION = {
    **ARM,
    "map": "The feature's map.",
    "region": "Its region.",
    "statistic": "Its statistic.",
    "share": "The share of the folds that selected it.",
}
EXCLUDED = {**PARTICIPANT, **SESSION, "reason": "Why the labelled session was left out."}

LabelledSession = tuple[Label, dict[Feature, float]]


@dataclass(frozen=True)
class Design:
    features: list[Feature]
    table: np.ndarray
    labels: np.ndarray
    patients: np.ndarray


def train(source: Path, labels_path: Path, folder: Path, classifier: str, regions: str, maps: Sequence[str]) -> None:
    refuse_existing_model(folder)
    folder.mkdir(parents=True, exist_ok=True)  # so that a read-only place fails before the work
    cases, patients, excluded = _labelled_cases(source, labels_path, [name.lower() for name in maps])
    for row in excluded:
        logger.warning("%s %s is left out: %s", *row.values())
    write_results(folder, excluded=(excluded, EXCLUDED))
    try:
        design = _design(cases, patients, regions)
    except InputError as error:
        raise InputError(f"{labels_path}: {error}") from error

    complete = np.array([not absent_regions(values) for _, values in cases])
    logger.info("%d sessions of %d patients; %d need imputation", len(cases), len(set(patients)), (~complete).sum())
    tables: dict[str, list[dict[str, Any]]] = {"errors": [], "predictions": [], "selection": []}
    for name in REGION_SETS:
        everyone = _compare(cases, patients, name)
        subset = [case for case, whole in zip(cases, complete) if whole]
        arms = {False: everyone if complete.all() else _compare(subset, patients[complete], name), True: everyone}
        for imputation, found in arms.items():
            for table, rows in found.items():
                tables[table] += [{"regions": name, "imputation": imputation} | row for row in rows]
    columns = {"errors": ERRORS, "predictions": PREDICTIONS, "selection": SELECTION}
    write_results(folder, **{name: (rows, columns[name]) for name, rows in tables.items()})

    weighted = {
        (row["regions"], row["imputation"], row["classifier"]): row["ber"]
        for row in tables["errors"]
        if row.get("time_point") == "weighted"
    }
    for (name, imputation, used), error_rate in weighted.items():
        logger.info("%s regions, %s imputation, %s: %.3f", name, "with" if imputation else "no", used, error_rate)
    chosen = select_features(design.table, design.labels)
    write_study_model(
        folder,
        TASK,
        classifier,
        json.dumps(fit_classifier(classifier, design.table[:, chosen], design.labels)).encode(),
        features=[design.features[column] for column in chosen],
        regions=regions,
        summary=f"Fitted to {len(cases)} sessions of {len(set(patients))} patients in {labels_path.name}. Leaving one "
        f"patient out, its weighted balanced error was {weighted[regions, True, classifier]:.2f}; chance is 0.5.",
    )


def _labelled_cases(
    source: Path, labels_path: Path, maps: Sequence[str]
) -> tuple[list[LabelledSession], np.ndarray, list[dict[str, str]]]:
    """The usable sessions in a fixed order, each one's patient, and the others' reasons."""
    labels, sessions = read_labels(labels_path), sessions_of(feature_rows(source))
    cases, patients, excluded = [], [], []
    for key, label in sorted(labels.items()):
        known = sessions[key].values if key in sessions else {}
        values = {feature: value for feature, value in known.items() if not maps or feature.map in maps}
        with_hotspot = {feature.map for feature in values if feature.region == "hotspot"}
        if label.progressive is None:
            reason = "it has no label"
        elif key not in sessions:
            reason = f"it is not in {source.name}"
        elif sessions[key].before_surgery:
            reason = "it precedes surgery"
        elif not with_hotspot or set(maps) - with_hotspot:
            reason = f"it has no hotspot features of {', '.join(sorted(set(maps) - with_hotspot)) or 'any map'}"
        else:
            cases.append((label, values))
            patients.append(key[0])
            continue
        excluded.append({"participant_id": label.participant_id, "session_id": label.session_id, "reason": reason})
    maps_of = [{feature.map for feature in values} for _, values in cases]
    if cases and (partial := set.union(*maps_of) - set.intersection(*maps_of)):
        logger.warning("Not every session has %s, so none uses them; see --maps", ", ".join(sorted(partial)))
    return cases, np.array(patients), excluded


def _design(cases: Sequence[LabelledSession], patients: np.ndarray, regions: str) -> Design:
    """Of the features that every session has; labels play no part in that choice."""
    labels = np.array([label.progressive for label, _ in cases], int)
    counts = [len(set(patients[labels == value])) for value in (0, 1)]
    if min(counts) < MIN_PATIENTS:
        raise InputError(f"{counts[0]} responsive and {counts[1]} progressive patients; each needs {MIN_PATIENTS}")
    rows = [imputed(values) for _, values in cases]
    features = sorted(one for one in set.intersection(*map(set, rows)) if one.region in REGION_SETS[regions])
    if not features:
        raise InputError(f"no feature of the {regions} regions is known for every session")
    return Design(features, np.array([[row[one] for one in features] for row in rows]), labels, patients)


def _compare(
    cases: Sequence[LabelledSession], patients: np.ndarray, regions: str
) -> Mapping[str, list[dict[str, Any]]]:
    try:
        design = _design(cases, patients, regions)
    except InputError as error:
        return {"errors": [{"reason": str(error)}]}
    scores, selected = leave_one_patient_out(design.table, design.labels, patients)
    time_points = np.array([label.time_point for label, _ in cases])
    return {
        "errors": [
            {"classifier": name} | row
            for name, found in scores.items()
            for row in balanced_errors(design.labels, found > 0, time_points, patients)
        ],
        "predictions": [
            {"classifier": name, "participant_id": label.participant_id, "session_id": label.session_id}
            | {"label": LABELS[bool(label.progressive)], "call": LABELS[score > 0], "score": score}
            for name, found in scores.items()
            for (label, _), score in zip(cases, found.tolist())
        ],
        "selection": [
            design.features[column]._asdict() | {"share": selected[column] / len(set(patients))}
            for column in np.argsort(-selected, kind="stable")[: np.count_nonzero(selected)]
        ],
    }
