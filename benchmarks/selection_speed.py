"""What the scorer and FairSearchCV add to a grid search over a logistic pipeline on COMPAS."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks._harness import best_time, met, print_table
from sklearn_wfair import FairSearchCV, make_fairness_scorer
from sklearn_wfair.datasets import fetch_compas


def compare(name: str, prepare: object, X: object, y: np.ndarray, race: np.ndarray) -> list[object]:
    weights = [{0: 1, 1: weight} for weight in np.geomspace(0.5, 2, 8)]
    bare = GridSearchCV(
        make_pipeline(prepare, LogisticRegression()),
        {"logisticregression__class_weight": weights},
        error_score="raise",
    )
    scored = clone(bare).set_params(scoring=make_fairness_scorer(mode="penalty"))
    # A tolerance would let a model pass, but would time another calibration than the default.
    fair = FairSearchCV(bare, on_failure="closest")
    runs = [
        partial(bare.fit, X, y),
        *(partial(s.fit, X, y, sensitive_features=race) for s in (scored, fair)),
    ]
    with config_context(enable_metadata_routing=True):
        plain, scorer, search = np.min(
            [[best_time(run, 1) for run in runs] for _ in range(5)], axis=0
        )
    return [
        name,
        f"{plain:.2f} s",
        scorer / plain,
        met(scorer <= 1.5 * plain),
        search / plain,
        met(search <= 2.5 * plain),
    ]


def main() -> None:
    compas = fetch_compas()
    frame = pd.DataFrame(compas.data[:, :5], columns=compas.feature_names[:5])
    frame = frame.assign(
        charge=np.where(compas.data[:, 5], "felony", "misdemeanor"), sex=compas.sex
    )
    encode = make_column_transformer(
        (OneHotEncoder(), ["charge", "sex"]), remainder=StandardScaler()
    )
    pipelines = [
        ("Frame, one-hot and scaler", encode, frame),
        ("Array, scaler", StandardScaler(), compas.data),
    ]
    rows = (compare(*each, compas.target, compas.sensitive_features) for each in pipelines)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "No candidate passed")
        print_table(
            ["Pipeline", "Bare search", "Scorer", "Target", "FairSearchCV", "Target"], rows, 2
        )


if __name__ == "__main__":
    main()
