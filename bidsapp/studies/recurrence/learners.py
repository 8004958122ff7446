"""The paper's four classifiers. A fitted one is the bytes of its library's own format, never a pickle."""

import json
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bidsapp.studies.trees import export_tree, mean_of_trees

SEED = 0
TREES, LEARNING_RATE = 200, 0.1
FEATURES_PER_SPLIT = 200  # the features are so alike that trying thousands gains little


@dataclass(frozen=True)
class Learner:
    module: str
    fit: Callable[
        [np.ndarray, np.ndarray, int], tuple[bytes, np.ndarray]
    ]  # table, labels, threads -> model, importance
    predict: Callable[[bytes, np.ndarray], np.ndarray]


def _share(table: np.ndarray) -> float:
    return min(FEATURES_PER_SPLIT / table.shape[1], 1.0)


def _fit_catboost(table: np.ndarray, labels: np.ndarray, threads: int) -> tuple[bytes, np.ndarray]:
    from catboost import CatBoostClassifier

    model = CatBoostClassifier(
        iterations=TREES,
        learning_rate=LEARNING_RATE,
        rsm=_share(table),
        border_count=63,
        random_seed=SEED,
        thread_count=threads,
        verbose=False,
        allow_writing_files=False,
    ).fit(table, labels)
    with tempfile.TemporaryDirectory(prefix="gliometry-") as folder:
        model.save_model(str(path := Path(folder, "model")))
        return path.read_bytes(), model.feature_importances_


def _predict_catboost(content: bytes, table: np.ndarray) -> np.ndarray:
    from catboost import CatBoostClassifier

    return CatBoostClassifier().load_model(blob=content).predict_proba(table, thread_count=1)[:, 1]


def _fit_xgboost(table: np.ndarray, labels: np.ndarray, threads: int) -> tuple[bytes, np.ndarray]:
    from xgboost import XGBClassifier

    model = XGBClassifier(
        n_estimators=TREES,
        learning_rate=LEARNING_RATE,
        colsample_bytree=_share(table),
        max_bin=64,
        importance_type="total_gain",
        random_state=SEED,
        n_jobs=threads,
    ).fit(table, labels)
    return bytes(model.get_booster().save_raw("json")), model.feature_importances_


def _predict_xgboost(content: bytes, table: np.ndarray) -> np.ndarray:
    from xgboost import Booster

    return np.asarray(Booster({"nthread": 1}, model_file=bytearray(content)).inplace_predict(table))


def _fit_lightgbm(table: np.ndarray, labels: np.ndarray, threads: int) -> tuple[bytes, np.ndarray]:
    import lightgbm

    options = {"objective": "binary", "learning_rate": LEARNING_RATE, "feature_fraction": _share(table), "max_bin": 63}
    options |= {"seed": SEED, "deterministic": True, "force_col_wise": True, "num_threads": threads, "verbose": -1}
    model = lightgbm.train(options, lightgbm.Dataset(table, labels), TREES)
    return model.model_to_string().encode(), model.feature_importance("gain")


def _predict_lightgbm(content: bytes, table: np.ndarray) -> np.ndarray:
    import lightgbm

    return np.asarray(lightgbm.Booster(model_str=content.decode()).predict(table, num_threads=1))


def _fit_forest(table: np.ndarray, labels: np.ndarray, threads: int) -> tuple[bytes, np.ndarray]:
    from sklearn.ensemble import RandomForestClassifier

    model = RandomForestClassifier(100, min_samples_leaf=10, random_state=SEED, n_jobs=threads).fit(table, labels)
    return json.dumps([export_tree(tree) for tree in model.estimators_]).encode(), model.feature_importances_


def _predict_forest(content: bytes, table: np.ndarray) -> np.ndarray:
    return mean_of_trees(json.loads(content), table)


LEARNERS = {
    "catboost": Learner("catboost", _fit_catboost, _predict_catboost),
    "xgboost": Learner("xgboost", _fit_xgboost, _predict_xgboost),
    "lightgbm": Learner("lightgbm", _fit_lightgbm, _predict_lightgbm),
    "forest": Learner("sklearn", _fit_forest, _predict_forest),
}
