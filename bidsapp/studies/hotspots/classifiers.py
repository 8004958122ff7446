"""Feature selection, the four classifiers, and their errors. Labels are 1 for progressive and 0 for responsive."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bidsapp.studies.hotspots.model import classifier_scores
from bidsapp.studies.trees import export_tree

CLASSIFIERS = ("svm", "lda", "rusboost", "bagging")
SELECTED, SEED = 5, 0
FOREST_TREES, ENSEMBLE_TREES = 200, 30


def select_features(table: np.ndarray, labels: np.ndarray) -> np.ndarray:
    from sklearn.ensemble import RandomForestClassifier

    forest = RandomForestClassifier(FOREST_TREES, class_weight="balanced", random_state=SEED).fit(table, labels)
    return np.argsort(-forest.feature_importances_, kind="stable")[:SELECTED]


def make_estimator(name: str) -> Any:
    """Each weighs the two classes alike, as the balanced error does."""
    from imblearn.ensemble import RUSBoostClassifier
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.ensemble import BaggingClassifier
    from sklearn.svm import SVC
    from sklearn.tree import DecisionTreeClassifier

    trees = {"n_estimators": ENSEMBLE_TREES, "random_state": SEED}
    return {
        "svm": SVC(kernel="linear", class_weight="balanced"),
        "lda": LinearDiscriminantAnalysis("lsqr", shrinkage="auto", priors=[0.5, 0.5]),
        "rusboost": RUSBoostClassifier(DecisionTreeClassifier(max_depth=2), learning_rate=0.1, **trees),
        "bagging": BaggingClassifier(DecisionTreeClassifier(class_weight="balanced"), **trees),
    }[name]


def fit_classifier(name: str, table: np.ndarray, labels: np.ndarray) -> dict[str, Any]:
    """As plain values, for `classifier_scores`."""
    center, scale = table.mean(axis=0), np.where(np.ptp(table, axis=0) > 0, table.std(axis=0), 1)
    estimator = make_estimator(name).fit((table - center) / scale, labels)
    stored: dict[str, Any] = {"center": center.tolist(), "scale": scale.tolist()}
    if name in ("svm", "lda"):
        return stored | {"coefficients": estimator.coef_[0].tolist(), "intercept": float(estimator.intercept_[0])}
    trees = [export_tree(tree, votes=name == "rusboost") for tree in estimator.estimators_]
    weights = estimator.estimator_weights_[: len(trees)].tolist() if name == "rusboost" else None
    return stored | {"trees": trees, "weights": weights}


def leave_one_patient_out(
    table: np.ndarray, labels: np.ndarray, patients: np.ndarray, classifiers: Sequence[str] = CLASSIFIERS
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Each classifier's held-out scores, and how many folds selected each feature."""
    scores, selected = {name: np.zeros(len(labels)) for name in classifiers}, np.zeros(table.shape[1], int)
    for patient in np.unique(patients):
        held = patients == patient
        columns = select_features(table[~held], labels[~held])
        selected[columns] += 1
        for name in classifiers:
            stored = fit_classifier(name, table[~held][:, columns], labels[~held])
            scores[name][held] = classifier_scores(stored, table[held][:, columns])
    return scores, selected


def balanced_errors(
    labels: np.ndarray, called: np.ndarray, time_points: np.ndarray, patients: np.ndarray
) -> list[dict[str, Any]]:
    """A row for each time point, then `weighted` by their patients, then `pooled` over all sessions."""

    def row(time_point: object, chosen: np.ndarray) -> dict[str, Any]:
        wrong = [called[chosen & (labels == label)] != label for label in (0, 1)]
        return {
            "time_point": time_point,
            "patients": len(set(patients[chosen])),
            "responsive": len(wrong[0]),
            "progressive": len(wrong[1]),
            "ber": float(np.mean([errors.mean() for errors in wrong if errors.size])),
        }

    rows = [row(time_point, time_points == time_point) for time_point in np.unique(time_points).tolist()]
    pooled = row("pooled", np.ones(len(labels), bool))
    weighted = float(np.average([one["ber"] for one in rows], weights=[one["patients"] for one in rows]))
    return [*rows, pooled | {"time_point": "weighted", "ber": weighted}, pooled]
