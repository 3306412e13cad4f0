"""The forms of ai.onnx.ml's operators that exporters seldom write."""

from typing import Any

import numpy as np
from onnx.numpy_helper import from_array
from runtime_cases import case, floats, rng

TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"]
MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
EDGES = np.array([-np.inf, -1, -0.0, 0, 0.5, 1, 2, np.inf, np.nan], np.float32)


def ml(name: str, operator: str, x: Any, outputs: str = "y", /, **attributes: Any) -> None:
    case(name, "ai.onnx.ml." + operator, x if isinstance(x, list) else [x], outputs, **attributes)


def features() -> None:
    for x in (floats(5, 3) * 3, floats(3).astype(np.float64), rng.integers(-2, 3, (5, 3))):
        name = x.dtype.name
        ml(name, "Scaler", x, offset=[1.0, 2, 3], scale=[0.5, 2, -1])
        ml(name + "-one", "Scaler", x, offset=[1.0], scale=[0.5])
        ml(name, "ArrayFeatureExtractor", [x, np.array([[2, 0], [0, 1]])])
        ml(name, "FeatureVectorizer", [x, x, x], inputdimensions=[2, 3, 5])
        for norm in ("MAX", "L1", "L2"):
            ml(name + norm, "Normalizer", x * (x[..., :1] > -1), norm=norm)
    gappy = rng.choice(EDGES, (9, 3))
    ml("nan", "Imputer", gappy, imputed_value_floats=[7.0, 8, 9], replaced_value_float=np.nan)
    ml("marker", "Imputer", gappy, imputed_value_floats=[7.0], replaced_value_float=0.5)
    ml("ints", "Imputer", rng.integers(0, 3, (4, 2)), imputed_value_int64s=[7, 8], replaced_value_int64=1)
    ml("floats", "Binarizer", floats(4, 3), threshold=0.25)


def categories() -> None:
    texts, numbers = np.array([["b", "?"], ["a", ""]], dtype=object), np.array([1, 5, 0, -3])
    for name, x in (("texts", texts), ("numbers", numbers)):
        ml(name, "CategoryMapper", x, cats_strings=["a", "b"], cats_int64s=[5, 1], default_int64=9, default_string="")
        ml(name, "LabelEncoder", x, classes_strings=["a", "b"], default_int64=-1, default_string="other")
    ml("nan", "LabelEncoder", EDGES, version=4, keys_floats=[np.nan, 0, 2], values_strings=["n", "z", "t"])
    ml("floats", "LabelEncoder", numbers, version=2, keys_int64s=[5, -3], values_floats=[0.5, 2], default_float=7.0)
    doubles = {"values_tensor": from_array(np.array([0.1, 0.2])), "default_tensor": from_array(np.array([3.0]))}
    ml("tensors", "LabelEncoder", numbers, version=4, keys_tensor=from_array(np.array([0, 1])), **doubles)
    ml("texts", "OneHotEncoder", texts, cats_strings=["a", "b", "c"])
    ml("floats", "OneHotEncoder", np.array([1.5, 4, 2], np.float32), cats_int64s=[4, 2, 1], zeros=0)
    ml("texts", "DictVectorizer", {"c": 2.0, "a": 4.0, "z": 1.0}, string_vocabulary=["a", "b", "c"])
    ml("numbers", "DictVectorizer", {7: 2.0, 1: 4.0}, int64_vocabulary=[1, 3, 7])
    ml("list", "ZipMap", floats(3), classlabels_int64s=[4, 2, 9])
    entries = {3: 2.5, 0: 41.0, 6: -1.0}
    for to in ("TO_FLOAT", "TO_INT64"):
        ml(to, "CastMap", entries, cast_to=to)
        ml(to + "-sparse", "CastMap", entries, cast_to=to, map_form="SPARSE", max_map=5)


def linear() -> None:
    x = np.abs(floats(20, 4)) / 20
    for by in TRANSFORMS:
        weights = {"coefficients": rng.random(12), "post_transform": by}
        ml(by, "LinearRegressor", x, targets=3, intercepts=rng.random(3) / 9, **weights)
        ml(by, "LinearClassifier", x, "y z", intercepts=rng.random(3) / 9, classlabels_strings=list("abc"), **weights)
        ml(by, "SVMClassifier", x, "y z", rho=[0.1], classlabels_ints=[5, 6, 7], kernel_params=[0.0, 0, 0], **weights)
    x, weights = floats(20, 4), {"coefficients": floats(4)}
    ml("binary", "LinearClassifier", x, "y z", intercepts=[0.1], classlabels_ints=[4, 7], **weights)
    ml("unlabelled", "LinearClassifier", x, "y z", intercepts=[0.1], **weights)
    ml("list", "LinearRegressor", x[0], **weights)
    ml("one-class", "SVMRegressor", x, rho=[0.1], one_class=1, n_supports=0, kernel_params=[0.0, 0, 0], **weights)
    for kernel in ("LINEAR", "POLY", "RBF", "SIGMOID"):
        far = 1000 if kernel == "RBF" else 0
        vectors = {"support_vectors": floats(24) + far, "kernel_type": kernel, "kernel_params": [0.3, 0.5, 3]}
        ml(kernel, "SVMRegressor", x + far, n_supports=6, coefficients=floats(6), rho=[0.2], **vectors)
        vectors |= {"vectors_per_class": [1, 3, 2], "coefficients": floats(12), "rho": floats(3)}
        ml(kernel, "SVMClassifier", x + far, "y z", classlabels_ints=[5, 6, 7], **vectors)


def numbered_trees(prefix: str, targets: int, count: int = 40) -> dict[str, Any]:
    """Whole trees of 3 forks and 4 leaves, with every test at every edge."""
    leaves = np.tile([3, 4, 5, 6], count)
    return {
        "nodes_treeids": np.repeat(range(count), 7),
        "nodes_nodeids": np.tile(range(7), count),
        "nodes_featureids": rng.integers(0, 3, 7 * count),
        "nodes_modes": [rng.choice(MODES) if i % 7 < 3 else "LEAF" for i in range(7 * count)],
        "nodes_values": rng.choice(EDGES[:-1], 7 * count),
        "nodes_missing_value_tracks_true": rng.integers(0, 2, 7 * count),
        "nodes_truenodeids": np.tile([1, 3, 5, 0, 0, 0, 0], count),
        "nodes_falsenodeids": np.tile([2, 4, 6, 0, 0, 0, 0], count),
        prefix + "treeids": np.repeat(range(count), 4),
        prefix + "nodeids": leaves,
        prefix + "ids": rng.integers(0, targets, len(leaves)),
        prefix + "weights": floats(len(leaves)),
    }


def trees() -> None:
    x = rng.choice(EDGES, (200, 3))
    for join in ("SUM", "AVERAGE", "MIN", "MAX"):
        nodes = numbered_trees("target_", 3)
        ml(join, "TreeEnsembleRegressor", x, n_targets=3, aggregate_function=join, base_values=floats(3), **nodes)
    # No base: the standard does not say whether a target with no votes gets it.
    ml("unvoted", "TreeEnsembleRegressor", x, n_targets=3, aggregate_function="MAX", **numbered_trees("target_", 3, 5))
    for by in TRANSFORMS[:4]:
        nodes = numbered_trees("class_", 3) | {"post_transform": by}
        ml(by, "TreeEnsembleClassifier", x, "y z", classlabels_strings=list("abc"), base_values=floats(3), **nodes)
    nodes = numbered_trees("class_", 1) | {"classlabels_int64s": [3, 8]}
    ml("margins", "TreeEnsembleClassifier", rng.integers(-1, 3, (50, 3)), "y z", **nodes)
    nodes = numbered_trees("target_", 1)
    nodes["nodes_values_as_tensor"] = from_array(nodes.pop("nodes_values").astype(np.float64) + 1e-12)
    nodes["target_weights_as_tensor"] = from_array(nodes.pop("target_weights").astype(np.float64))
    ml("doubles", "TreeEnsembleRegressor", x.astype(np.float64), version=3, n_targets=1, **nodes)

    for number, dtype in enumerate((np.float32, np.float64, np.float32, np.float64)):
        modes, count = rng.integers(0, 7, 90).astype(np.uint8), 30
        sets = [[*rng.choice([1, 2, 3, 5, 8], 3, replace=False), np.nan] for mode in modes if mode == 6]
        forks = np.arange(90) % 3 == 0
        ml(
            str(number),
            "TreeEnsemble",
            rng.choice([*EDGES, 3, 5], (200, 3)).astype(dtype),
            version=5,
            n_targets=2,
            aggregate_function=number,
            post_transform=number % 2 * 3,  # ONNX Runtime swaps the standard's 1 and 2
            tree_roots=np.arange(count) * 3,
            nodes_modes=from_array(modes),
            nodes_featureids=rng.integers(0, 3, 90),
            nodes_splits=from_array(rng.choice(EDGES[:-1], 90).astype(dtype)),
            membership_values=from_array(np.array(sets, dtype).ravel()),
            nodes_missing_value_tracks_true=rng.integers(0, 2, 90),
            nodes_trueleafs=(~forks).astype(int),
            nodes_falseleafs=(~forks).astype(int),
            nodes_truenodeids=np.where(forks, np.arange(90) + 1, np.arange(90) * 2),
            nodes_falsenodeids=np.where(forks, np.arange(90) + 2, np.arange(90) * 2 + 1),
            leaf_targetids=rng.integers(0, 2, 180),
            leaf_weights=from_array(floats(180).astype(dtype)),
        )


features()
categories()
linear()
trees()
