"""A repair of scores as a table, which needs no model object."""

import copy
from typing import Any, Self

import numpy as np

from sklearn_wfair._caveats import warn_about
from sklearn_wfair._inputs import check_alignment, read_outcomes
from sklearn_wfair._options import defaults
from sklearn_wfair._rendering import Document
from sklearn_wfair._repair._monotone import read_directions
from sklearn_wfair._repair._of_scores._fitting import ScoresToRepair, fit_score_rule, link_of
from sklearn_wfair._repair._of_scores._page import score_repair_document
from sklearn_wfair._repair._proxy_rows import OtherRows
from sklearn_wfair._repair._rule import Rule, read_vendor_scores, refuse_differences
from sklearn_wfair._repair._score_format import (
    factor_table,
    map_table,
    open_score_repair,
    read_transform,
    store_score_repair,
)
from sklearn_wfair._repair._settings import RepairSettings, refuse_strata_and_covariates
from sklearn_wfair._repair._table import ScoreTransform, feature_name
from sklearn_wfair._typing import Floats, Table
from sklearn_wfair.criteria import Requirement

# Databases round powers differently in the last digits, and may hold scores in 4 bytes.
_AGREEMENT = 1e-6


class FairScoreRule(Rule):
    """A repair of scores or prices, as a table of factors or points, or a map for each group.

    Use it to read, store or deploy a repair without the model. Get one as ``rule_`` of a fitted
    :class:`FairScoreRegressor` or :class:`FairScoreClassifier`, from :meth:`from_scores` or from
    :meth:`from_dict`.

    Attributes
    ----------
    link : {"log", "logit", "identity"}
        The scale on which points are added. Under "log", they become a factor that multiplies the
        score, and under "logit" one that multiplies its odds. Under "identity", which is for scores
        that can be negative, they are added to the score itself.
    table : dict of arrays
        A row for each ``feature`` and ``value`` or range, with its ``points``. Under "log" and
        "logit" it also has their ``factor``. ``points_per_score`` is a slope on the link's scale.
    offset : float
        The points that every row gets, so that the total of the scores stays the same.
    maps : dict of arrays, or None
        Under score parity, pairs of a ``score`` and its ``repaired`` value for each ``group``.
        Scores in between are interpolated. Otherwise None.
    certified : bool
        Whether the rule is shown to meet the requirements on new data.
    notes : tuple of str
        Every caveat, in words.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> group = rng.integers(2, size=5000)
    >>> price = rng.lognormal(5 + 0.2 * group, 0.5)
    >>> rule = FairScoreRule.from_scores(
    ...     None,
    ...     price,
    ...     sensitive_features=group,
    ...     requirements=Requirement("mean_score_parity", min_ratio=0.9),
    ...     use_groups=True,
    ... )
    >>> rule.transform([150, 150], sensitive_features=[0, 1]).round(-1).tolist()
    [160.0, 140.0]
    """

    def __init__(self, transform: ScoreTransform, stored: dict[str, Any] | None) -> None:
        super().__init__([transform.card], stored)
        self._transform = transform
        self._takes_probabilities = transform.link == "logit"

    @classmethod
    def from_scores(
        cls,
        y_true: Any,
        y_score: Any,
        *,
        sensitive_features: Any,
        requirements: Requirement | list[Requirement],
        X: Any = None,
        use_groups: bool = False,
        adjust_columns: Any = None,
        monotonic_cst: Any = None,
        proxy_rows: Any = None,
        covariates: Any = None,
        counts: Any = None,
        survey_weight: Any = None,
        clusters: Any = None,
        alpha: float = defaults.ALPHA,
        on_failure: str = "raise",
        min_group_size: float | None = None,
        bands: Any = None,
        nan_policy: str = defaults.NAN_POLICY,
        random_state: Any = defaults.RANDOM_STATE,
        verbose: int = 0,
    ) -> Self:
        """Repair stored scores or prices, such as a vendor's.

        Parameters
        ----------
        y_true : array-like of shape (n,), or None
            The true classes or amounts. Only the calibration criteria need them.
        y_score : array-like of shape (n,)
            The predictions, or the probabilities of the requirements' ``pos_label``. The model
            must not have been trained on these rows.
        sensitive_features : array-like of shape (n,) or (n, k)
            The attributes that the requirements refer to.
        requirements : Requirement or list of them
            As in :class:`FairScoreRegressor`.
        X : array-like, sparse matrix or data frame, optional
            The columns that may get points. Needed unless ``use_groups`` is True.
        use_groups, adjust_columns, monotonic_cst, proxy_rows, counts, survey_weight, clusters
            As in :meth:`FairRule.from_scores`.
        covariates : None
            Not supported, because a repair certifies the unadjusted gap. Any other value is an
            error.
        alpha, on_failure, min_group_size, bands, nan_policy, random_state, verbose
            As in :meth:`FairRule.from_scores`.

        Returns
        -------
        FairScoreRule
        """
        refuse_strata_and_covariates({"covariates": covariates})
        settings = RepairSettings.check(
            changes_scores=True,
            requirements=requirements,
            use_groups=use_groups,
            adjust_columns=adjust_columns,
            monotonic_cst=monotonic_cst,
            alpha=alpha,
            on_failure=on_failure,
            min_group_size=min_group_size,
            bands=bands,
            nan_policy=nan_policy,
            random_state=random_state,
            verbose=verbose,
        )
        metadata = {
            "sensitive_features": sensitive_features,
            "counts": counts,
            "survey_weight": survey_weight,
            "clusters": clusters,
        }
        score, predictions = read_vendor_scores(y_true, y_score, X, settings.options, metadata)
        plan = settings.plan(predictions.rows, predictions.classes, scores_are_stored=True)
        labels = predictions.rows.labels
        given = ScoresToRepair(
            score=score.astype(np.float64),
            link=link_of(score, could_be_probability=labels is None or labels.amounts is None),
            caveats=list(predictions.scores(plan.checks[0].pos_label).caveats),
            predictions=predictions,
            directions=read_directions(monotonic_cst, X),
        )
        other_rows = None if proxy_rows is None else OtherRows.read(proxy_rows, X, plan)
        transform, figures, caveats = fit_score_rule(X, plan, given, settings, other_rows)
        warn_about(caveats)
        return cls(transform, store_score_repair(transform, figures))

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        """Rebuild the rule that :meth:`to_dict` stored. One that was edited is refused."""
        return cls(read_transform(open_score_repair(stored)), copy.deepcopy(stored))

    @property
    def link(self) -> str:
        return self._transform.link

    @property
    def offset(self) -> float:
        return self._transform.offset

    @property
    def table(self) -> Table:
        return factor_table(open_score_repair(self._report()))

    @property
    def maps(self) -> Table | None:
        return map_table(open_score_repair(self._report()))

    def transform(self, y_score: Any, X: Any = None, sensitive_features: Any = None) -> Floats:
        """Give the repaired scores. The parameters are those of :meth:`FairRule.decide`."""
        return self._transform.apply(*self._read(y_score, X, sensitive_features))

    def points(self, y_score: Any, X: Any = None, sensitive_features: Any = None) -> Table:
        """Return each row's points, as a dict with a column for each feature.

        They are on the scale of ``link``, and leave out any ``points_per_score``. The parameters
        are those of :meth:`transform`.
        """
        score, rows = self._read(y_score, X, sensitive_features)
        card = self._card.tidied()
        return dict(zip(map(feature_name, card.terms), card.points(0 * score, rows), strict=True))

    def check(
        self, scores: Any, y_score: Any, X: Any = None, sensitive_features: Any = None
    ) -> None:
        """Raise ``AssertionError`` unless a deployed copy gave this rule's scores, to six digits.

        Parameters
        ----------
        scores : array-like of shape (n,)
            What the copy gave, such as the result of :meth:`to_sql`.
        y_score, X, sensitive_features
            As in :meth:`transform`, for the same rows in the same order.
        """
        __tracebackhide__ = True
        check_alignment(scores=scores, y_score=y_score, X=X)
        found = read_outcomes(scores, "scores", are_amounts=True).as_numbers(None)
        expected = self.transform(y_score, X, sensitive_features)
        least = _AGREEMENT * expected.std() if self.link == "identity" else 0
        refuse_differences(
            ~np.isclose(found, expected, _AGREEMENT, least), np.isnan(found), "scores"
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the rule, its certificate and its figures, as a dict that is ready for JSON."""
        return self._report()

    def to_sql(self, score: str = "score", dialect: str | None = None) -> str:
        """Write an SQL expression for the repaired score.

        The parameters are those of :meth:`FairRule.to_sql`. The expression is NULL, or an error,
        where :meth:`transform` would refuse a row.
        """
        return self._transform.as_sql(score, dialect)

    def _document(self) -> Document:
        return score_repair_document(self._report())

    def __repr__(self) -> str:
        n_terms = len(self._card.terms)
        return f"FairScoreRule(link={self.link!r}, n_terms={n_terms}, certified={self.certified})"
