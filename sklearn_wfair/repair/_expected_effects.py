"""What selecting a row is expected to add to each required rate, given the evidence about it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from sklearn_wfair._typing import Floats
from sklearn_wfair.repair._required_rates import RequiredRates
from sklearn_wfair.repair._rule import Evidence, Rule

# The models' own probabilities count as much as this many calibration rows.
_PRIOR_ROWS = 30


@dataclass(frozen=True)
class ExpectedEffects:
    """``effect = basis @ weights``, of shape (rows, K), for a unit of each row's mass.

    The basis has a column for each constrained (grouping, group, label): the row's probability of
    being in that group with that label. ``columns`` lists the (grouping, group) pairs.
    """

    effect: Floats
    weights: Floats
    columns: list[tuple[int, int]]

    @classmethod
    def estimate(cls, rates: RequiredRates, evidence: Evidence) -> Self:
        """Take the probabilities as they are if they are certain, and otherwise recalibrate them.

        Overconfident probabilities would promise the LP effects that the rows do not have. A ridge
        regression of the true effects on the basis corrects that. It changes which rule is tried,
        not the family of rules, and every rule is still judged by its real decisions.
        """
        of_rate = list(zip(np.take(rates.grouping_of_check, rates.check), rates.group, strict=True))
        columns = list(dict.fromkeys(of_rate))
        weights = np.zeros((len(columns), 2, len(of_rate)))
        weights[list(map(columns.index, of_rate)), :, np.arange(len(of_rate))] = (
            rates.counts_label * (rates.sign / rates.total)[:, None]
        )
        parts = [evidence.groups[grouping][:, [group]] for grouping, group in columns]
        in_group = np.hstack([part.toarray() if sparse.issparse(part) else part for part in parts])
        flat = weights.reshape(-1, len(of_rate))
        if evidence.knows_groups and not rates.needs_labels:
            return cls(in_group @ weights[:, 0], flat, columns)

        positive = evidence.label_probability[:, None]
        basis = np.stack([in_group * (1 - positive), in_group * positive], axis=2)
        basis = basis.reshape(len(basis), -1)
        gram = (basis.T * rates.mass) @ basis
        residual = (rates.share.T @ basis).T * rates.sign - gram @ flat
        # Each column's prior is worth that many rows of its own, so rare groups are shrunk most.
        typical = np.diag(gram) / np.maximum(rates.mass @ basis, 1e-300)
        prior = np.diag(_PRIOR_ROWS * typical / rates.design.n_people(rates.mass > 0) + 1e-12)
        flat = flat + np.linalg.solve(gram + prior, residual)
        return cls(basis @ flat, flat, columns)

    def rule(self, duals: Floats, unchanged: Rule) -> Rule:
        """The rule ``margin - effect @ duals > 0``."""
        adjustments = [np.zeros_like(each) for each in unchanged.adjustments]
        amounts = (self.weights @ duals).reshape(-1, 2)
        for (grouping, group), amount in zip(self.columns, amounts, strict=True):
            adjustments[grouping][group] = amount
        return Rule(adjustments)
