"""Real exports from scikit-learn, XGBoost and LightGBM."""

# The exporters have no types.
# mypy: disable-error-code="import-untyped"

import warnings
from typing import Any

import numpy as np
import onnxmltools
from lightgbm import LGBMClassifier, LGBMRegressor
from onnxmltools.convert.common.data_types import FloatTensorType as ToolsFloats
from runtime_cases import floats, rng, save
from skl2onnx import to_onnx
from skl2onnx.common.data_types import FloatTensorType, StringTensorType
from sklearn import compose, ensemble, impute, linear_model, neighbors, preprocessing, svm
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier, XGBRegressor

warnings.simplefilter("ignore")
OPSETS = {"": 17, "ai.onnx.ml": 3}


def with_gaps(x: Any) -> Any:
    return np.where(rng.random(x.shape) < 0.15, np.float32("nan"), x)


train, test = floats(300, 6), floats(150, 6)
amount = train[:, 0] * train[:, 1] + train[:, 2] + floats(300) / 3
classes = {"two": (amount > 0).astype(np.int64), "four": np.digitize(amount, [-1, 0, 1])}
words = np.array(["low", "mid", "high", "top"])


def pipeline() -> None:
    colours = np.array(["red", "green", "blå", "unseen"], dtype=object)
    steps = compose.ColumnTransformer(
        [
            ("numbers", make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler()), list(range(6))),
            ("colour", preprocessing.OneHotEncoder(handle_unknown="ignore"), [6]),
        ]
    )
    model = make_pipeline(steps, ensemble.GradientBoostingClassifier(n_estimators=20, random_state=0))
    model.fit(
        np.column_stack([with_gaps(train), colours[(classes["two"] + rng.integers(0, 2, 300))]]), words[classes["four"]]
    )
    ports = [(f"x{i}", FloatTensorType([None, 1])) for i in range(6)] + [("colour", StringTensorType([None, 1]))]
    feed = {f"x{i}": with_gaps(test[:, [i]]) for i in range(6)} | {"colour": rng.choice(colours, (150, 1))}
    for zipmap in (True, False):
        save(
            f"pipeline-{zipmap}",
            to_onnx(model, initial_types=ports, options={"zipmap": zipmap}, target_opset=OPSETS),
            feed,
        )


def text() -> None:
    texts = np.array([" ".join(rng.choice(words, rng.integers(1, 9))) + ", a b!" for _ in range(40)], dtype=object)
    model = make_pipeline(TfidfVectorizer(lowercase=False, ngram_range=(1, 2)), linear_model.LogisticRegression())
    model.fit(texts, classes["two"][:40])
    ports = [("X", StringTensorType([None]))]
    save("text", to_onnx(model, initial_types=ports, target_opset=OPSETS), {"X": texts})


def estimators() -> None:
    classifiers = {
        "forest": ensemble.RandomForestClassifier(15, random_state=0),
        "boosted": ensemble.GradientBoostingClassifier(n_estimators=10, random_state=0),
        "logistic": linear_model.LogisticRegression(),
        "svc": svm.SVC(),
        "svc-probable": svm.SVC(kernel="poly", probability=True, random_state=0),
    }
    for name, model in classifiers.items():
        for count, labels in classes.items():
            for zipmap in (True, False):
                model.fit(train, words[labels] if zipmap else labels * 3)
                exported = to_onnx(model, train, options={"zipmap": zipmap}, target_opset=OPSETS)
                save(f"{name}-{count}-{zipmap}", exported, {"X": with_gaps(test) if name == "forest" else test})
    regressors = {
        "forest": ensemble.RandomForestRegressor(10, random_state=0),
        "ridge": make_pipeline(preprocessing.Normalizer(), linear_model.Ridge()),
        "svr": svm.SVR(),
        "novelty": svm.OneClassSVM(kernel="sigmoid", gamma=0.01),
        "neighbours": neighbors.KNeighborsRegressor(),
    }
    for name, model in regressors.items():
        options = {"optim": "cdist"} if name == "neighbours" else None
        save(name, to_onnx(model.fit(train, amount), train, options=options, target_opset=OPSETS), {"X": test})


def boosters() -> None:
    ports, gappy, feed = [("X", ToolsFloats([None, 6]))], with_gaps(train), {"X": with_gaps(test)}
    for name, targets in (classes | {"amount": amount}).items():
        xgb = (XGBRegressor if name == "amount" else XGBClassifier)(n_estimators=20, n_jobs=1)
        save(f"xgboost-{name}", onnxmltools.convert_xgboost(xgb.fit(gappy, targets), initial_types=ports), feed)
        light = (LGBMRegressor if name == "amount" else LGBMClassifier)(n_estimators=20, n_jobs=1, verbose=-1)
        light.fit(gappy, targets)
        for zipmap in (True, False):
            model = onnxmltools.convert_lightgbm(light, initial_types=ports, zipmap=zipmap)
            save(f"lightgbm-{name}-{zipmap}", model, feed)


pipeline()
text()
estimators()
boosters()
