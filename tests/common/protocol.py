"""What an entry point declares in order to join the common checks.

Each module of ``entry_points`` has a list ``ENTRY_POINTS``, which is found without being listed.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin

from sklearn_wfair import Requirement


class ScoreModel(ClassifierMixin, BaseEstimator):
    """Its probability is X's column "score", or an array's first column, whatever it is fitted on.

    Out-of-fold decisions thus equal the fitted model's, and all entry points see the same ones.
    """

    def __init__(self, threshold=0.5, classes=(0, 1)):
        self.threshold = threshold
        self.classes = classes

    def fit(self, X, y):
        self.classes_ = np.array(self.classes)
        return self

    def predict_proba(self, X):
        frame = nw.from_native(X, eager_only=True, pass_through=True)
        is_frame = isinstance(frame, nw.DataFrame)
        score = frame["score"].to_numpy() if is_frame else np.asarray(X, dtype=float)[:, 0]
        # Shifted in log odds, so that predict is the likelier class at any threshold.
        odds = score / (1 - score) * (1 - self.threshold) / self.threshold
        return np.column_stack([1 / (1 + odds), odds / (1 + odds)])

    def predict(self, X):
        return self.classes_[(self.predict_proba(X)[:, 1] > 0.5).astype(int)]


@dataclass(frozen=True)
class Case:
    """One job. ``X`` has the columns "score" and "other", and ``groups`` is one attribute.

    ``y_pred`` and ``y_score`` are what ``model`` gives on ``X``.
    """

    X: Any
    y: Any
    y_pred: Any
    y_score: Any
    groups: Any
    requirement: Requirement
    model: Any = field(default_factory=lambda: ScoreModel().fit(None, None))
    counts: Any = None
    survey_weight: Any = None
    clusters: Any = None
    control_features: Any = None
    nan_policy: str = "raise"
    min_group_size: Any = None

    DESIGN = ("counts", "survey_weight", "clusters", "control_features")
    PER_ROW = ("X", "y", "y_pred", "y_score", "groups", *DESIGN)

    @property
    def design(self):
        """The keyword arguments for counts, weights, clusters and controls, where given."""
        given = {name: getattr(self, name) for name in self.DESIGN}
        return {name: values for name, values in given.items() if values is not None}

    @property
    def options(self):
        """``nan_policy``, and ``min_group_size`` where it is given."""
        size = {} if self.min_group_size is None else {"min_group_size": self.min_group_size}
        return {"nan_policy": self.nan_policy} | size

    @property
    def criterion_options(self):
        """The requirement, as the keyword arguments of a single test."""
        names = ("criterion", "tolerance", "min_ratio", "pos_label", "reference", "side")
        return {name: getattr(self.requirement, name) for name in names}

    def map_rows(self, change):
        """The case with ``change`` applied to every per-row argument that is given."""
        given = {name: getattr(self, name) for name in self.PER_ROW}
        return replace(self, **{k: change(v) for k, v in given.items() if v is not None})

    def in_words(self, classes, pos_label):
        """The case with 0 and 1 called by these two sorted names."""
        names = np.array(classes)
        return replace(
            self,
            y=names[self.y],
            y_pred=names[self.y_pred],
            model=ScoreModel(classes=classes).fit(None, None),
            requirement=replace(self.requirement, pos_label=pos_label),
        )

    def take(self, rows):
        def cut(values):
            is_frame = isinstance(values, pd.DataFrame)
            return values.iloc[rows].reset_index(drop=True) if is_frame else values[rows]

        return self.map_rows(cut)


def make_case(rates=(0.5, 0.38, 0.47), n_rows=1500, requirement=None, seed=0):
    """Groups "a", "b", ... whose selection rates are ``rates``, with calibrated scores."""
    rng = np.random.default_rng(seed)
    group = rng.integers(len(rates), size=n_rows)
    cut = 1 - np.asarray(rates)[group]
    rank = rng.random(n_rows)
    score = np.where(rank > cut, 1 + (rank - cut) / (1 - cut), rank / cut) / 2
    score = np.clip(score, 1e-6, 1 - 1e-6)
    return Case(
        X=pd.DataFrame({"score": score, "other": group + rng.normal(size=n_rows)}),
        y=(rng.random(n_rows) < score).astype(int),
        y_pred=(score > 0.5).astype(int),
        y_score=score,
        groups=np.array(list("abcdefghijklmnopqrstuvwxyz"))[group],
        requirement=requirement or Requirement("demographic_parity", tolerance=0.08, pos_label=1),
    )


@dataclass(frozen=True)
class Answer:
    """A result's figures. They may not hold groups' names, or depend on their order.

    ``exact`` ones must agree but for rounding, and ``simulated`` p-values within the error of
    ``n_draws`` draws. Entry points that report ``gap``, ``ratio``, ``verdict`` or ``pvalue`` of the
    case's own requirement use those keys, and are then also compared with the plain test.
    """

    exact: dict[str, Any]
    simulated: dict[str, float] = field(default_factory=dict)
    n_draws: int = 9999


@dataclass(frozen=True)
class EntryPoint:
    """``covers`` lists the public names that ``run`` exercises.

    ``approves`` says whether a result reads as a pass: "satisfied", "certified", "fairer" or an
    open gate. It is None if the entry point never passes judgement. ``skips`` gives the reason for
    each check, by its function's name, that does not apply. ``has_reports`` is False for a result
    that is a plain number.

    ``beside_plain_test`` takes a case and its result, and returns some figures of the result and
    the plain test's own. The default takes the keys that ``answer`` shares with the plain test.
    ``uncertainty`` is any figure that must grow when the rows are worth less. ``refuses`` lists
    the arguments among ``Case.DESIGN`` that it does not take. ``reads`` says what it takes of
    the model: the ``"model"`` itself, its ``"decisions"`` or its ``"scores"``.
    """

    name: str
    covers: tuple[str, ...]
    run: Callable[[Case], Any]
    answer: Callable[[Any], Answer]
    approves: Callable[[Any], bool] | None = None
    has_reports: bool = True
    beside_plain_test: Callable[[Case, Any], tuple[Any, Any]] | None = None
    uncertainty: Callable[[Any], float] | None = None
    refuses: tuple[str, ...] = ()
    reads: str = "model"
    skips: dict[str, str] = field(default_factory=dict)


def gate_opens(gate):
    """Whether a method such as ``assert_satisfied`` passes."""
    try:
        gate()
    except AssertionError:
        return False
    return True


def all_entry_points():
    folder = Path(__file__).with_name("entry_points")
    modules = sorted(path.stem for path in folder.glob("*.py"))
    return [
        entry
        for module in modules
        for entry in import_module(f"tests.common.entry_points.{module}").ENTRY_POINTS
    ]
