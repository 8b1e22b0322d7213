"""A decision tree, a random forest, and XGBoost's boosted trees."""

from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from moodwire.models.kernels import Arrays
from moodwire.models.sentiment import CLASSES
from moodwire.trainer.recipes.ngrams import NEVER, NgramRecipe
from moodwire.trainer.recipes.recipe import Amount, Count, Fitted, Material


class DecisionTree(NgramRecipe, frozen=True, kw_only=True):
    depth: Count = 25

    def learn(self, matrix: sparse.csr_matrix, material: Material) -> Fitted:
        model = DecisionTreeClassifier(max_depth=self.depth, random_state=material.seed)
        model.fit(matrix, material.labels, material.weights)
        return Fitted("ngram-trees", _joined([_from_sklearn(model.tree_, model.classes_)]))


class RandomForest(NgramRecipe, frozen=True, kw_only=True):
    trees: Count = 10
    depth: Count | None = None

    def learn(self, matrix: sparse.csr_matrix, material: Material) -> Fitted:
        model = RandomForestClassifier(self.trees, max_depth=self.depth, random_state=material.seed)
        model.fit(matrix, material.labels, material.weights)
        trees = [_from_sklearn(each.tree_, model.classes_) for each in model.estimators_]
        return Fitted("ngram-trees", _joined(trees))


class Xgboost(NgramRecipe, frozen=True, kw_only=True):
    trees: Count = 400
    depth: Count = 25
    rate: Amount = 0.1
    sampled: Annotated[float, msgspec.Meta(gt=0, le=1)] = 0.3
    """The share of the n-grams that each tree may use. Training time goes with it."""

    def learn(self, matrix: sparse.csr_matrix, material: Material) -> Fitted:
        classes, labels = np.unique(material.labels, return_inverse=True)
        model = XGBClassifier(
            n_estimators=self.trees,
            max_depth=self.depth,
            learning_rate=self.rate,
            colsample_bytree=self.sampled,
            tree_method="exact",  # histograms of so many columns cost more at each deep node
            base_score=0.5,  # so that every class starts from the same logit
            random_state=material.seed,
        ).fit(matrix, labels, sample_weight=material.weights)
        saved = msgspec.json.decode(model.get_booster().save_raw("json"))
        booster = saved["learner"]["gradient_booster"]["model"]
        # With two classes, all trees speak for the second.
        owners = classes[np.array(booster["tree_info"]) + (len(classes) == 2)]
        bias = np.full(len(CLASSES), NEVER, np.float32)
        bias[classes] = 0
        trees = list(map(_from_xgboost, booster["trees"], owners))
        return Fitted("ngram-trees", _joined(trees) | {"bias": bias})


class _Tree(NamedTuple):
    """One entry a node. `absent`, `left` and `right` count from the tree's root; -1 is a leaf."""

    columns: NDArray[Any]
    absent: NDArray[Any]
    left: NDArray[Any]
    right: NDArray[Any]
    thresholds: NDArray[Any]
    leaves: NDArray[Any]


def _from_sklearn(tree: Any, classes: NDArray[np.intp]) -> _Tree:
    leaves = np.zeros((tree.node_count, len(CLASSES)))
    leaves[:, classes] = tree.value[:, 0]
    left = tree.children_left
    return _Tree(tree.feature, left, left, tree.children_right, tree.threshold, leaves)


def _from_xgboost(tree: dict[str, Any], owner: int) -> _Tree:
    """It goes left below a split, not up to it, and keeps a leaf's value in place of the split."""
    splits = np.array(tree["split_conditions"], np.float32)
    left, right = np.array(tree["left_children"]), np.array(tree["right_children"])
    leaves = np.zeros((len(splits), len(CLASSES)))
    leaves[:, owner] = splits
    absent, below = np.where(tree["default_left"], left, right), np.nextafter(splits, -np.inf)
    return _Tree(np.array(tree["split_indices"]), absent, left, right, below, leaves)


def _joined(trees: Sequence[_Tree]) -> Arrays:
    sizes = [len(tree.left) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]], dtype=np.int32)
    joined = _Tree(*map(np.concatenate, zip(*trees, strict=True)))
    onward = [np.repeat(roots, sizes) + way for way in (joined.absent, joined.left, joined.right)]
    nodes = np.stack([np.where(joined.left < 0, -1, joined.columns), *onward], axis=1)
    return {
        "roots": roots,
        "nodes": nodes.astype(np.int32),
        "thresholds": joined.thresholds.astype(np.float32),
        "leaves": joined.leaves.astype(np.float32),
    }
