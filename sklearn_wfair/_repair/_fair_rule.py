"""A repair as a table of points, which needs no model object."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from sklearn_wfair._caveats import Caveat, warn_about
from sklearn_wfair._inputs import (
    check_alignment,
    position_of,
    positive_class,
    read_labels,
    spelling_key,
)
from sklearn_wfair._options import check_integer, defaults
from sklearn_wfair._rendering import Document
from sklearn_wfair._repair._fitting import Scored, fit_rule, selected_position
from sklearn_wfair._repair._format import open_repair, rules_of, store_repair
from sklearn_wfair._repair._group_model import GroupModel
from sklearn_wfair._repair._monotone import read_directions
from sklearn_wfair._repair._objective import cutoff_for_volume
from sklearn_wfair._repair._page import repair_document
from sklearn_wfair._repair._points import points_table
from sklearn_wfair._repair._proxy_rows import OtherRows
from sklearn_wfair._repair._rule import Rule, only_binary, read_vendor_scores, refuse_differences
from sklearn_wfair._repair._scores import cutoff_at
from sklearn_wfair._repair._settings import RepairSettings, refuse_strata_and_covariates
from sklearn_wfair._repair._table import (
    Cutoff,
    Scorecard,
    Tiers,
    decision_sql,
    feature_name,
    read_scorecard,
    reasons_table,
    write_scorecard,
)
from sklearn_wfair._typing import Array, Bools, Floats, Ints, Table
from sklearn_wfair.criteria import Requirement

_MOST_REASONS = 1000
_CUTOFF_FROM_BUDGET = (
    'No threshold was given, so "before" is the score alone, cut off at the selection_rate. Pass '
    "threshold to compare with the decisions in use."
)


class FairRule(Rule):
    """A repair of decisions, as a table of points to add to a model's score and a cut-off.

    Use it to read, store or deploy a repair without the model. Get one as ``rule_`` of a fitted
    :class:`FairThresholdClassifier`, from :meth:`from_scores` or from :meth:`from_dict`.

    A row gets ``pos_label`` if ``score + points > cutoff``. For criteria that use the true class,
    the table may also have points that are multiplied by the score. Points work through proxies,
    which are columns related to the groups, and that may be unlawful in some settings.

    Attributes
    ----------
    table : dict of arrays, or None
        A row for each ``feature`` and ``value`` or range, with its ``points`` and its
        ``points_per_score``. A range runs from ``low`` to under ``high``. None for a rule that
        runs a ``group_estimator``.
    cutoff : float
        The value that the score plus the points must exceed, or reach if ``inclusive`` is True.
    cutoffs : tuple of float
        The cut-off of each *tier*, in the order given. A rule has several tiers if it was fitted
        with a list of thresholds or selection rates. ``table`` then has a column ``tier``, and
        ``cutoff`` is the first. The argument ``tier`` of other methods is a position in this tuple.
    inclusive : bool
        Whether a row exactly at the cut-off is selected.
    pos_label : label
        The decision for which :meth:`decide` returns True. The rule takes the score of this class.
    certified : bool
        Whether the rule is shown to meet the requirements on new data.
    notes : tuple of str
        Every caveat, in words.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> group = rng.integers(2, size=5000)
    >>> score = rng.beta(2 + group, 3)
    >>> rule = FairRule.from_scores(
    ...     None,
    ...     score,
    ...     sensitive_features=group,
    ...     requirements=Requirement.four_fifths(1),
    ...     selection_rate="keep",
    ...     use_groups=True,
    ... )
    >>> rule.certified
    True
    >>> rule.decide([0.49, 0.49], sensitive_features=[0, 1]).tolist()
    [True, False]
    """

    def __init__(self, tiers: Tiers, stored: dict[str, Any] | None, pos_label: Any) -> None:
        super().__init__(tiers.cards, stored)
        self._tiers = tiers
        self._repair = None if stored is None else open_repair(stored)
        self._takes_probabilities = self._repair is not None and self._repair["is_probability"]
        self.pos_label = pos_label

    @classmethod
    def from_scores(
        cls,
        y_true: Any,
        y_score: Any,
        *,
        sensitive_features: Any,
        requirements: Requirement | list[Requirement],
        threshold: float | Sequence[float] | None = None,
        X: Any = None,
        use_groups: bool = False,
        selection_rate: float | str | Sequence[float] | None = None,
        gain: Any = None,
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
        """Repair a model of which you have only the scores, such as a vendor's.

        Parameters
        ----------
        y_true : array-like of shape (n,), or None
            The true classes. May be None under demographic parity without a ``gain``.
        y_score : array-like of shape (n,)
            The probability of the requirements' ``pos_label``, or any score that rises with it.
            The model must not have been trained on these rows.
        sensitive_features : array-like of shape (n,) or (n, k)
            The attributes that the requirements refer to.
        requirements : Requirement or list of them
            As in :class:`FairThresholdClassifier`.
        threshold : float or list of them, optional
            The cut-off in use: scores above it get ``pos_label``. For probabilities the default is
            0.5. Other scores need one, or a number as ``selection_rate``.
        X : array-like, sparse matrix or data frame, optional
            The columns that may get points. Needed unless ``use_groups`` is True.
        use_groups, selection_rate, gain, adjust_columns, monotonic_cst
            As in :class:`FairThresholdClassifier`.
        proxy_rows : pair (X_other, groups_other), optional
            As in :meth:`FairThresholdClassifier.fit`.
        counts, survey_weight, clusters : array-like of shape (n,), optional
            As in :meth:`WassersteinFairnessTest.fit`.
        covariates : None
            Not supported, because a repair certifies the unadjusted gap. Any other value is an
            error.
        alpha, on_failure, min_group_size, bands, nan_policy, random_state, verbose
            As in :class:`FairThresholdClassifier`.

        Returns
        -------
        FairRule
        """
        refuse_strata_and_covariates({"covariates": covariates})
        settings = RepairSettings.check(
            requirements=requirements,
            use_groups=use_groups,
            adjust_columns=adjust_columns,
            monotonic_cst=monotonic_cst,
            threshold=threshold,
            selection_rate=selection_rate,
            gain=gain,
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
        own_score, predictions = read_vendor_scores(y_true, y_score, X, settings.options, metadata)
        inputs = predictions.rows
        classes = _two_classes(predictions.classes, settings.options.requirements)
        plan = settings.plan(inputs, classes, scores_are_stored=True)
        position = selected_position(plan, classes, settings)

        is_probability = bool(own_score.min() >= 0 and own_score.max() <= 1)
        cutoff = _cutoff_in_use(own_score, inputs.design.mass, is_probability, *settings.tiers[0])
        # This warns if the scores look like those of the other class.
        caveats = list(predictions.scores(classes[position]).caveats)
        if threshold is None and not is_probability:
            caveats.append(Caveat(_CUTOFF_FROM_BUDGET))
        directions = read_directions(monotonic_cst, X)
        scored = Scored(
            classes,
            position,
            own_score,
            cutoff,
            "y_score",
            is_probability,
            caveats,
            predictions,
            directions,
        )
        other_rows = None if proxy_rows is None else OtherRows.read(proxy_rows, X, plan)
        fitted = fit_rule(X, plan, scored, settings, other_rows)
        warn_about(fitted.caveats)
        return cls._of(fitted.tiers, fitted.figures)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        """Rebuild a rule that :meth:`to_dict` stored. It decides exactly as the original did.

        Parameters
        ----------
        stored : dict
            From ``to_dict`` of a rule or of a fitted repair, possibly by way of a JSON file. One
            that is damaged, edited or from a later release is refused.

        Returns
        -------
        FairRule
        """
        repair = open_repair(stored)
        if repair["rule"] is None:
            raise _has_no_table("rebuilt from a dict")
        tiers = Tiers(list(map(read_scorecard, rules_of(repair))), repair["tier_ranks"])
        return cls(tiers, copy.deepcopy(stored), repair["pos_label"])

    @classmethod
    def _of(cls, tiers: Tiers, figures: dict[str, Any]) -> Self:
        rules = [write_scorecard(card) if _is_table(card) else None for card in tiers.cards]
        return cls(tiers, store_repair(figures, rules), figures["pos_label"])

    @property
    def table(self) -> Table | None:
        if not _is_table(self._card):
            return None
        tables = [points_table(write_scorecard(card)) for card in self._tiers.cards]
        if len(tables) == 1:
            return tables[0]
        tier = np.repeat(np.arange(len(tables)), [len(table["points"]) for table in tables])
        columns = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
        return {"tier": tier, **columns}

    @property
    def cutoffs(self) -> tuple[float, ...]:
        return tuple(card.cutoff.value for card in self._tiers.cards)

    @property
    def cutoff(self) -> float:
        return self._card.cutoff.value

    @property
    def inclusive(self) -> bool:
        return self._card.cutoff.inclusive

    def decide(self, y_score: Any, X: Any = None, sensitive_features: Any = None) -> Bools:
        """Return True for each row that gets ``pos_label`` under the repair.

        Parameters
        ----------
        y_score : array-like of shape (n,)
            The probability of ``pos_label``, or whichever score the rule was fitted on.
        X : array-like, sparse matrix, data frame or dict of columns, optional
            The columns that the table lists. They are matched by name, so others may be absent.
        sensitive_features : array-like of shape (n,) or (n, k), optional
            The groups, for a rule that was fitted with ``use_groups=True``.

        Returns
        -------
        ndarray of bool, of shape (n,)
        """
        return self._tiers.margin(0, *self._read(y_score, X, sensitive_features)) > 0

    def tier(self, y_score: Any, X: Any = None, sensitive_features: Any = None) -> Ints:
        """Count how many of the cut-offs each row passes.

        Whoever passes a better tier passes every worse one. The parameters are those of
        :meth:`decide`.
        """
        score, rows = self._read(y_score, X, sensitive_features)
        passes = [self._tiers.margin(tier, score, rows) > 0 for tier in range(len(self.cutoffs))]
        return np.asarray(np.sum(passes, axis=0))

    def points(
        self, y_score: Any, X: Any = None, sensitive_features: Any = None, *, tier: int = 0
    ) -> Table:
        """Give each row's points for each feature.

        Parameters
        ----------
        y_score, X, sensitive_features
            As in :meth:`decide`.
        tier : int, default=0
            The position in ``cutoffs`` of the tier whose points are wanted.

        Returns
        -------
        dict of arrays of shape (n,)
            A column for each feature that gets points. They include any points per score.
        """
        card = self._tiers.cards[self._checked(tier)]
        points = card.points(*self._read(y_score, X, sensitive_features))
        return dict(zip(map(feature_name, card.terms), points, strict=True))

    def reasons(
        self,
        y_score: Any,
        X: Any = None,
        sensitive_features: Any = None,
        *,
        n: int = 4,
        tier: int = 0,
    ) -> Table:
        """List the features on which each row that is not selected lost the most points.

        Use it to give reasons for a refusal. A loss is measured against the average row that was
        selected when the rule was fitted. The model's own score is one entry, named ``"score"``,
        and the rule cannot say what lies behind it.

        Parameters
        ----------
        y_score, X, sensitive_features
            As in :meth:`decide`.
        n : int, default=4
            The most reasons for one row.
        tier : int, default=0
            The position in ``cutoffs`` of the tier that the rows did not pass.

        Returns
        -------
        dict of arrays
            A row for each reason: the ``row``'s position, its ``rank`` from 1, the ``feature``, the
            row's ``value``, the ``points_lost``, and whether it is ``decisive``: the row would
            have passed, had it not lost these points.
        """
        check_integer("n", n, 1, _MOST_REASONS)
        score, rows = self._read(y_score, X, sensitive_features)
        is_selected = self._tiers.margin(self._checked(tier), score, rows) > 0
        return reasons_table(self._tiers.cards[tier], score, rows, is_selected, n)

    def check(
        self,
        decisions: Any,
        y_score: Any,
        X: Any = None,
        sensitive_features: Any = None,
        *,
        tier: int | str = 0,
    ) -> None:
        """Raise ``AssertionError`` unless a deployed copy made exactly this rule's decisions.

        Parameters
        ----------
        decisions : array-like of shape (n,)
            What the copy gave, such as the result of :meth:`to_sql`: flags or classes. As in
            SQL, 1 means that a row passes and 0 that it does not, even if ``pos_label`` is 0.
        y_score, X, sensitive_features
            As in :meth:`decide`, for the same rows in the same order. Take them from the source
            that the rule was fitted on, and not from the deployed copy. The check can then catch a
            column that was scaled or renamed on the way.
        tier : int or "all", default=0
            As in :meth:`to_sql`.
        """
        __tracebackhide__ = True
        check_alignment(decisions=decisions, y_score=y_score, X=X)
        given = read_labels(decisions, "decisions")
        if tier == "all":
            expected = self.tier(y_score, X, sensitive_features)
        else:
            rows = self._read(y_score, X, sensitive_features)
            expected = (self._tiers.margin(self._checked(tier), *rows) > 0).astype(np.intp)
        keys = [spelling_key(each) for each in given.classes]
        if all(str(key).isdecimal() for key in keys):
            found = np.array([*map(int, keys), -1])[given.codes]
        else:
            found = np.where(given.missing, -1, given.equal_to(self.pos_label))
        if tier != "all" and np.array_equal(found, 1 - expected):
            raise AssertionError(
                "Every decision is the opposite of the rule's. 1 must mean that a row passes. If "
                f"these are classes, pass decisions == {self.pos_label!r}."
            )
        refuse_differences(found != expected, given.missing, "decisions")

    def _checked(self, tier: Any) -> int:
        check_integer("tier", tier, 0, len(self.cutoffs) - 1)
        return int(tier)

    def to_dict(self) -> dict[str, Any]:
        """Return the rule, its certificate and its figures, as a dict that is ready for JSON."""
        if not _is_table(self._card):
            raise _has_no_table("exported")
        return self._report()

    def to_sql(
        self, score: str = "score", dialect: str | None = None, *, tier: int | str = 0
    ) -> str:
        """Write a boolean SQL expression that is true where :meth:`decide` is.

        Parameters
        ----------
        score : str, default="score"
            The name of the column that holds the score. Other columns have the table's names.
        dialect : str, optional
            ``"duckdb"``, ``"postgres"``, ``"mysql"``, ``"sqlite"``, ``"spark"`` or another of
            sqlglot's, which must then be installed. Without one, the SQL runs in SQLite, DuckDB
            and PostgreSQL, and is an error in MySQL.
        tier : int or "all", default=0
            The position in ``cutoffs`` of the tier to decide. With ``"all"``, the expression counts
            the cut-offs that a row passes, as :meth:`tier` does.

        Returns
        -------
        str
            The expression. It gives NULL, or an error, where :meth:`decide` would refuse a row: for
            a score that is missing or on another scale, a column of another type, or an unknown
            group.
        """
        if not _is_table(self._card):
            raise _has_no_table("exported")
        position = None if tier == "all" else self._checked(tier)
        return decision_sql(self._tiers, position, score, dialect, self._takes_probabilities)

    def _document(self) -> Document:
        return repair_document(self._report())

    def __repr__(self) -> str:
        return (
            f"FairRule(pos_label={self.pos_label!r}, cutoff={self.cutoff:g}, "
            f"n_terms={len(self._card.terms)}, certified={self.certified})"
        )


def _is_table(card: Scorecard) -> bool:
    return not any(isinstance(term, GroupModel) for term in card.terms)


def _has_no_table(what: str) -> ValueError:
    return ValueError(
        f"This rule runs a group_estimator, so it has no table and cannot be {what}. Fit it "
        "without group_estimator to get a table of points."
    )


def _two_classes(seen: list[Any], requirements: Sequence[Requirement]) -> list[Any]:
    """The sorted classes. Without labels of both, a stand-in completes them."""
    if len(seen) > 2:
        raise only_binary(seen)
    if len(seen) == 2:
        return seen
    named = [each.pos_label for each in requirements if each.pos_label is not None]
    labels = [*seen, *(named or [positive_class(seen, None)])]
    classes = [label for at, label in enumerate(labels) if position_of(label, labels[:at]) is None]
    if len(classes) > 2:
        raise only_binary(classes)
    if len(classes) == 2:
        return sorted(classes)
    return [0, 1] if classes[0] in (0, 1) else [f"not {classes[0]}", classes[0]]


def _cutoff_in_use(
    score: Array,
    mass: Floats | None,
    is_probability: bool,
    threshold: float | None,
    selection_rate: float | str | None,
) -> Cutoff:
    if threshold is not None:
        return cutoff_at(threshold, score)
    if is_probability:
        return Cutoff(0.5)
    if not isinstance(selection_rate, float):
        raise ValueError(
            f"y_score runs from {score.min():g} to {score.max():g}, so it is not a probability. "
            "Pass the cut-off in use as threshold."
        )
    mass = np.ones(len(score)) if mass is None else mass
    return cutoff_for_volume(score.astype(np.float64), mass / mass.sum(), selection_rate)
