"""A fitted hotspot model, and its call for a session. Using one takes numpy alone."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bidsapp.errors import InputError
from bidsapp.studies.hotspots.tables import LABELS, REGION_SETS, Feature, Session
from bidsapp.studies.models import StudyManifest, read_study_model
from bidsapp.studies.trees import mean_of_trees

TASK = "hotspots"


@dataclass(frozen=True)
class HotspotModel:
    name: str
    summary: str
    features: list[Feature]
    classifier: dict[str, Any]

    def call(self, session: Session) -> dict[str, Any]:
        values = imputed(session.values)
        if session.before_surgery:
            return {"model": self.name, "reason": "the scan precedes surgery, so there is no response to judge"}
        if lacking := [" ".join(feature) for feature in self.features if feature not in values]:
            return {"model": self.name, "reason": f"the model needs {', '.join(lacking)}"}
        score = float(classifier_scores(self.classifier, np.array([[values[one] for one in self.features]]))[0])
        return {"model": self.name, "call": LABELS[score > 0], "score": score}


def read_model(folder: Path) -> HotspotModel:
    manifest, content = read_study_model(folder, TASK, StudyManifest)
    try:
        features = [Feature(*feature) for feature in manifest.features]
        model = HotspotModel(manifest.title, manifest.summary, features, json.loads(content))
        if len(features) != len(model.classifier["center"]):
            raise ValueError("the manifest's features are not the classifier's")
    except (TypeError, ValueError, KeyError) as error:
        raise InputError(f"{folder}: not a hotspots model that can be used: {error}") from error
    return model


def classifier_scores(stored: Mapping[str, Any], table: np.ndarray) -> np.ndarray:
    """Above 0 is progressive."""
    scaled = (table - stored["center"]) / stored["scale"]
    if "trees" in stored:
        return 2 * mean_of_trees(stored["trees"], scaled, stored["weights"]) - 1
    return scaled @ stored["coefficients"] + stored["intercept"]


def absent_regions(values: Mapping[Feature, float]) -> set[str]:
    return set(REGION_SETS["plain"]) - {feature.region for feature in values}


def imputed(values: Mapping[Feature, float]) -> dict[Feature, float]:
    """The hotspot stands in for an enhancing region that is absent, and the extended edema for an absent edema."""
    absent = absent_regions(values)
    stands_for = {hot: plain for hot, plain in zip(REGION_SETS["hotspot"], REGION_SETS["plain"]) if plain in absent}
    filled = {key._replace(region=stands_for[key.region]): values[key] for key in values if key.region in stands_for}
    return {**values, **filled}
