"""scikit-learn's decision trees as plain lists, so that a model file is JSON and not a pickle."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

Tree = Mapping[str, Any]


def export_tree(fitted: Any, *, votes: bool = False) -> Tree:
    """Of a two-class tree. A node's value is its share of class 1, or with `votes` 1 if that class wins, else 0."""
    tree = fitted.tree_
    weights = tree.value[:, 0]
    share = weights[:, fitted.classes_ == 1].sum(axis=1) / weights.sum(axis=1)
    return {
        "feature": tree.feature.tolist(),
        # A split that only sets missing values apart has an infinite threshold, which JSON lacks.
        "threshold": np.nan_to_num(tree.threshold).tolist(),
        "missing_left": tree.missing_go_to_left.tolist(),
        "left": tree.children_left.tolist(),
        "right": tree.children_right.tolist(),
        "value": ((share > 0.5) * 1.0 if votes else share).tolist(),
    }


def mean_of_trees(trees: Sequence[Tree], table: np.ndarray, weights: Sequence[float] | None = None) -> np.ndarray:
    table = table.astype(np.float32)  # as scikit-learn does
    return np.average([_leaf_values(tree, table) for tree in trees], axis=0, weights=weights)


def _leaf_values(tree: Tree, table: np.ndarray) -> np.ndarray:
    parts = {key: np.array(values) for key, values in tree.items()}
    node, rows = np.zeros(len(table), int), np.arange(len(table))
    # A node's children come after it, and a leaf has -1.
    while (rows := rows[parts["left"][node[rows]] > node[rows]]).size:
        at = node[rows]
        values = table[rows, parts["feature"][at]]
        left = np.where(np.isnan(values), parts["missing_left"][at], values <= parts["threshold"][at])
        node[rows] = np.where(left, parts["left"][at], parts["right"][at])
    return parts["value"][node]
