"""Decisions and scores, read from a user's columns."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from sklearn_wfair._caveats import Caveat, RulesOut, listing
from sklearn_wfair._inference import are_probabilities
from sklearn_wfair._inputs import (
    Labels,
    RowInputs,
    check_alignment,
    is_plainly_negative,
    is_tie,
    plain_positive_class,
    read_columns,
    read_labels,
    read_numbers,
    read_outcomes,
    refuse_coded_scores,
    refuse_groups_in_index_order,
    share_a_class,
    shared_classes,
    take_rows,
)
from sklearn_wfair._measure._coverage import NO_APPROVAL
from sklearn_wfair._measure._options import Options
from sklearn_wfair._measure._outputs import CutoffOption, Outputs
from sklearn_wfair._measure._predictions import Predictions, separates
from sklearn_wfair._measure._training_rows import nearly_perfect_caveats
from sklearn_wfair._measure._trivial import is_constant
from sklearn_wfair._measure._undecided import rows_with_decisions
from sklearn_wfair._typing import Array, Bools, Floats, Ints
from sklearn_wfair.exceptions import FairnessWarning

# The direction of the scores is judged on an even sample of about this many rows.
_SAMPLE = 5000
# By how many standard errors the area under the ROC curve must fall short of one half.
_CLEARLY_REVERSED = 4.0
# Up to this many whole numbers in a row may well be the codes of classes.
_MOST_CODES = 5
# Predictions are no better than chance if that area is within this many standard errors of one
# half. With this many people in each class, any model of use would be far beyond that.
_WITHIN_CHANCE = 2.5
_FEWEST_IN_CLASS = 200
_NO_BETTER_THAN_CHANCE = Caveat(
    "The predictions match the labels no better than chance. Check that all rows are in the same "
    "order, because shuffled predictions make any model look fair.",
    FairnessWarning,
    "no_better_than_chance",
)
_SCORE_ADVICE = " Pass the positive class's, such as proba[:, 1]."


class StoredPredictions(Predictions):
    """``score`` is that of one class only: the requirements' ``pos_label``."""

    def __init__(
        self,
        rows: RowInputs,
        options: Options,
        classes: list[Any],
        predicted: Labels | None,
        score: Array | None,
    ) -> None:
        super().__init__(rows, options)
        self.score = score
        self._classes = classes
        self._predicted = predicted

    @property
    def classes(self) -> list[Any]:
        return self._classes

    @property
    def predicted(self) -> Labels | None:
        return self._predicted

    def ranking(self, pos_label: Any) -> Array:
        score = self.score_of(pos_label)
        self.refuse_reversed_scores(pos_label)
        if self.predicted is not None and not separates(score, self.predicted.equal_to(pos_label)):
            raise ValueError(
                "y_pred is no cut-off on y_score, so selection_rate would measure another model "
                "under its name. Pass the scores that it decides by, or y_pred=None."
            )
        return score

    def refuse_reversed_scores(self, pos_label: Any) -> None:
        """Raise if the scores are evidently not those of the decision ``pos_label``."""
        if self.predicted is not None and self._scores_lower(self.predicted.equal_to(pos_label)):
            raise ValueError(
                f"y_score is lower where the decision is {pos_label!r}. Pass the scores of that "
                "decision, the requirements' pos_label."
            )

    def probabilities(self, tested: Sequence[Outputs]) -> Outputs | None:
        first = tested[0]
        if self.score is None:
            return None
        if not self.classes:
            return self.scores(first.pos_label)
        if not are_probabilities(self.score):
            return None
        event = first.pos_label
        if first.has_decisions and self.predicted is not None:
            # Beside y_pred, the scores are those of the class that the high ones were given.
            if len(self.classes) != 2 or is_constant(first.selected):
                return None
            if self._scores_lower(first.selected):
                (event,) = (label for label in self.classes if label != event)
        if self._look_reversed(self.score, event):
            return None
        return Outputs.of_scores(self.score, event)

    def _scores_lower(self, selected: Bools) -> bool:
        if self.score is None or is_constant(selected):
            return False
        return bool(self.score[selected].mean() < self.score[~selected].mean())

    def _find_training_caveats(self, labels: Labels) -> list[Caveat]:
        """There is no model to refit, and labels that follow a rule are no fault, so it warns."""
        if labels.amounts is not None or len(self.classes) != 2:
            return []
        score = self.score
        if score is None:
            assert self.predicted is not None
            score = self.predicted.among(self.classes).codes
        if _is_no_better_than_chance(score, labels, self.classes[1], self.rows.design.counts):
            return [_NO_BETTER_THAN_CHANCE]
        return nearly_perfect_caveats(score, labels, self.rows.design, RulesOut.NOTHING)

    def _read_scores(self, pos_label: Any) -> Outputs:
        if self.score is None:
            raise ValueError(
                "threshold, selection_rate and the criteria on scores need y_score, but only "
                "y_pred was given."
            )
        if self._scores:
            raise ValueError(
                "y_score holds the scores of one class, but the requirements cover several. Give "
                "every requirement that pos_label, or pass the decisions as y_pred."
            )
        outputs = Outputs.of_scores(self.score, pos_label)
        truth = self.rows.labels
        if self._look_reversed(self.score, pos_label):
            text = (
                f"y_score is clearly lower where the true class is {pos_label!r}, so it may be "
                "the score of another class. Any rates would then be those of the opposite "
                f"decision, so {NO_APPROVAL}. Pass scores for pos_label, or the decisions as "
                "y_pred."
            )
            caveat = Caveat(text, FairnessWarning, "reversed_scores", RulesOut.GATES)
            return outputs.with_caveats([caveat])
        if truth and truth.amounts is not None and _look_like_codes(truth.amounts):
            text = (
                "y_true holds a few whole numbers, which were read as amounts or counts. If they "
                "are classes, pass y_true == label with that label's scores."
            )
            return outputs.with_caveats([Caveat(text)])
        return outputs

    def _look_reversed(self, values: Array | None, pos_label: Any) -> bool:
        truth = self.rows.labels
        if values is None or truth is None or truth.amounts is not None:
            return False
        z_score = _auc_z_score(values, truth, pos_label, self.rows.design.counts)
        return z_score < -_CLEARLY_REVERSED

    def reversed_decision_caveats(self, pos_label: Any) -> list[Caveat]:
        """Warn if, say, 1 means an approval in the decisions and a default in the labels."""
        if self.predicted is None:
            return []
        if not self._look_reversed(self.predicted.equal_to(pos_label), pos_label):
            return []
        text = (
            f"Rows with the decision {pos_label!r} are clearly less likely than others to have the "
            f"true class {pos_label!r}. The rates may be those of the opposite decision, so "
            f"{NO_APPROVAL}. Code y_pred like y_true; True is read as 1. If the decisions are "
            "right and the criterion needs no labels, pass y_true=None."
        )
        return [Caveat(text, FairnessWarning, "reversed_decisions", RulesOut.GATES)]

    def _read_decisions(self, pos_label: Any, cutoff: CutoffOption) -> Outputs:
        if cutoff.is_own:
            if self.predicted is None:
                raise ValueError(
                    "y_score needs a threshold, one finite number, or a selection_rate to decide "
                    "by. If it holds decisions, pass them as y_pred."
                )
            selected = self.predicted.equal_to(pos_label)
            caveats = (
                *self.predicted.caveats,
                *other_decisions_note(self.predicted.classes, pos_label),
            )
            # If 1 is an approval and only approvals are counted, the labels' coding does no harm.
            matters = self.options.needs_labels or is_plainly_negative(pos_label)
            about_coding = self.reversed_decision_caveats(pos_label) if matters else []
            return Outputs.of_decisions(selected, pos_label, *caveats, *about_coding)
        if self.predicted is not None and cutoff.selection_rate is None:
            return self._settled_by_decisions(self.predicted, pos_label, cutoff)

        score = self.ranking(pos_label)
        outputs = self._above_cutoff(pos_label, cutoff, score)
        if not _are_decisions_for_another_class(score, outputs, self.classes):
            reversed_scores = self.scores(pos_label).caveats
            return outputs.with_caveats(each for each in reversed_scores if each.category)
        text = (
            f"y_score holds class labels, and its rows of {pos_label!r} are not those above the "
            f"threshold. The rates may be those of the opposite decision, so {NO_APPROVAL}. "
            "Pass it as y_pred."
        )
        caveat = Caveat(text, FairnessWarning, "reversed_scores", RulesOut.GATES)
        return outputs.with_caveats([caveat])

    def _settled_by_decisions(
        self, predicted: Labels, pos_label: Any, cutoff: CutoffOption
    ) -> Outputs:
        """``y_pred`` settles ties, and may select the low scores. It must otherwise agree."""
        score = self.score_of(pos_label) if self.score is None else self.score
        outputs = self._above_cutoff(pos_label, cutoff, score)
        applied = outputs.cutoff
        assert applied is not None
        selected = predicted.equal_to(pos_label)
        is_clear = ~is_tie(outputs.distance, applied.threshold, score.dtype)
        n_against = np.count_nonzero(is_clear & (outputs.selected != selected))
        if n_disagreeing := min(n_against, np.count_nonzero(is_clear) - n_against):
            raise ValueError(
                f"y_pred disagrees with y_score and threshold={applied.threshold:g} on "
                f"{n_disagreeing} row(s) that are not ties. Check the threshold. If it varies by "
                "row, pass y_score minus each row's threshold, with threshold=0."
            )
        relation = ("<" if n_against else ">") + ("=" if selected[~is_clear].any() else "")
        applied = replace(applied, relation=relation, share=self.rows.design.share_of(selected))
        if n_against:
            applied = replace(applied, score="score", other_class=None)
        return replace(outputs, selected=selected, caveats=predicted.caveats, cutoff=applied)


def read_stored(
    y_true: Any,
    y_pred: Any,
    y_score: Any,
    options: Options,
    metadata: Mapping[str, Any],
    groups_argument: str = "sensitive_features",
) -> StoredPredictions:
    """Check and read one model's columns, with the rows' ``metadata``."""
    return read_stored_models(y_true, {"": (y_pred, y_score)}, options, metadata, groups_argument)[
        0
    ]


def read_stored_models(
    y_true: Any,
    columns: Mapping[str, tuple[Any, Any]],
    options: Options,
    metadata: Mapping[str, Any],
    groups_argument: str = "sensitive_features",
) -> list[StoredPredictions]:
    """The same for several models. ``columns`` has their decisions and scores by a suffix.

    Under ``nan_policy="omit"``, people whom any model gave no decision are left out.
    """
    if any(y_pred is None and y_score is None for y_pred, y_score in columns.values()):
        raise ValueError("Pass the decisions as y_pred, or scores as y_score with a threshold.")
    arguments = {f"y_pred{suffix}": pair[0] for suffix, pair in columns.items()}
    arguments |= {f"y_score{suffix}": pair[1] for suffix, pair in columns.items()}
    check_alignment(y_true=y_true, **arguments, **metadata)
    decisions = [
        None if y_pred is None else read_labels(y_pred, f"y_pred{suffix}")
        for suffix, (y_pred, _) in columns.items()
    ]
    n_given = max((len(each.codes) for each in decisions if each), default=0)
    decided = None
    if any(each and each.missing.any() for each in decisions):
        counts = metadata.get("counts")
        people = np.ones(n_given) if counts is None else read_numbers(counts, "counts")
        groups = read_columns(metadata[groups_argument], groups_argument)
        decided, undecided_caveats = rows_with_decisions(
            decisions, options.nan_policy, people, groups
        )

    def kept(values: Any) -> Any:
        return values if decided is None or values is None else take_rows(values, decided)

    truth = _read_truth(kept(y_true), options)
    decisions = [each if decided is None else each and each.take(decided) for each in decisions]
    decisions = [each and _in_words_of(each, truth, options) for each in decisions]
    # Labels that are not used need not be spelled like the decisions.
    first = decisions[0]
    is_unused = len(columns) == 1 and not options.needs_labels
    if truth and first and is_unused and not share_a_class(truth.classes, first.classes):
        truth = None

    design = {name: kept(values) for name, values in metadata.items()}
    rows = RowInputs.read(
        truth, read_columns(design.pop(groups_argument), groups_argument), **design
    )
    # The order is judged on the rows as they were given, the undecided ones too.
    given_groups = rows.sensitive if decided is None else groups
    attributes = [column for column in given_groups if column.is_definite]
    refuse_groups_in_index_order(metadata[groups_argument], attributes, y_true=y_true, **arguments)
    if decided is not None:
        n_undecided = int(people.sum() - people[decided].sum())
        rows = replace(rows, caveats=(*rows.caveats, *undecided_caveats), n_undecided=n_undecided)

    classes = shared_classes(truth, *decisions)
    models = []
    for (suffix, (_, y_score)), predicted in zip(columns.items(), decisions, strict=True):
        score = None
        if y_score is not None:
            score = read_numbers(kept(y_score), f"y_score{suffix}", _SCORE_ADVICE)
            refuse_coded_scores(score, f"y_score{suffix}")
        models.append(StoredPredictions(rows, options, classes, predicted, score))
    return models


def _read_truth(y_true: Any, options: Options) -> Labels | None:
    """Numbers may be amounts only where a criterion on scores is given no class to look for."""
    if y_true is None:
        return None
    pairs = list(zip(options.criteria, options.requirements, strict=True))
    wants_amounts = any(each.needs_scores and own.pos_label is None for each, own in pairs)
    needs_classes = any(each.needs_labels and not each.needs_scores for each, _ in pairs)
    return read_outcomes(
        y_true, "y_true", are_amounts=None if wants_amounts and not needs_classes else False
    )


def _in_words_of(predicted: Labels, truth: Labels | None, options: Options) -> Labels:
    """Booleans beside labels in words, as a rule gives them: True is the one ``pos_label``."""
    if not all(isinstance(label, bool) for label in predicted.classes):
        return predicted
    classes = truth.classes if truth else []
    named = {each.pos_label for each in options.requirements}
    if named == {None}:
        named = {plain_positive_class(classes)}
    (pos_label, *several) = named
    if several or not isinstance(pos_label, str) or share_a_class([pos_label], [True, False]):
        return predicted
    if share_a_class([pos_label], ["no", "n"]):
        raise ValueError(
            f"y_pred holds True and False, and pos_label is {pos_label!r}. True could mean yes, or "
            f"that the row gets {pos_label!r}. Pass the decisions as words."
        )
    others = [label for label in classes if not share_a_class([label], [pos_label])]
    if len(others) > 1:
        return predicted
    words = {True: pos_label, False: others[0] if others else f"not {pos_label}"}
    return replace(predicted, classes=[words[label] for label in predicted.classes])


def other_decisions_note(classes: Sequence[Any], pos_label: Any) -> list[Caveat]:
    """With several other decisions, one may be another word for ``pos_label``."""
    others = [repr(each) for each in classes if not share_a_class([each], [pos_label])]
    text = f"These decisions all count as not {pos_label!r}: {listing(others)}."
    return [Caveat(text)] if len(others) > 1 else []


def _look_like_codes(amounts: Floats) -> bool:
    known = amounts[~np.isnan(amounts)]
    return bool(np.ptp(known) < _MOST_CODES and (known == np.floor(known)).all())


def _are_decisions_for_another_class(score: Array, outputs: Outputs, classes: list[Any]) -> bool:
    pos_label = outputs.pos_label
    if not isinstance(pos_label, Real | np.bool_):
        return False
    labels: Any = [*(classes or [-1, 0, 1, 2]), pos_label]
    # The first few rows nearly always settle it.
    if not (np.isin(score[:64], labels).all() and np.isin(score, labels).all()):
        return False
    is_pos_label = score == pos_label
    return bool(is_pos_label.any() and (is_pos_label != outputs.selected).any())


def _is_no_better_than_chance(
    score: Array, truth: Labels, pos_label: Any, counts: Ints | None
) -> bool:
    """False for a model that gives everyone the same prediction, which has its own caveat."""
    if is_constant(score[~truth.missing]):
        return False
    z_score = _auc_z_score(score, truth, pos_label, counts, _FEWEST_IN_CLASS)
    return abs(z_score) < _WITHIN_CHANCE


def _auc_z_score(
    score: Array, truth: Labels, pos_label: Any, counts: Ints | None, fewest: int = 1
) -> float:
    """The Mann-Whitney z for whether truly positive rows score higher than the others.

    It is NaN unless each class has at least ``fewest`` people.
    """
    rows = np.arange(0, len(score), 1 + len(score) // _SAMPLE)
    rows = rows[truth.codes[rows] >= 0]
    people = np.ones(len(rows)) if counts is None else counts[rows]
    positive = truth.take(rows).equal_to(pos_label)
    rank = np.unique(score[rows], return_inverse=True)[1]
    positives, negatives = (np.bincount(rank, people * side) for side in (positive, ~positive))
    m = positives.sum()
    n = negatives.sum()
    if min(m, n) < fewest:
        return np.nan
    auc = positives @ (np.cumsum(negatives) - negatives / 2) / (m * n)
    return float((auc - 0.5) / np.sqrt((m + n + 1) / (12 * m * n)))
