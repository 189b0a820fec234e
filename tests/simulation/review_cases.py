"""Samples for whole reviews and subgroup searches, fair unless a subgroup is planted."""

import numpy as np
from scipy.special import ndtri

from sklearn_wfair import FairnessReview, Requirement, find_subgroups

SHARES = {
    "sex": [0.5, 0.5],
    "race": [0.55, 0.15, 0.15, 0.1, 0.05],
    "age": [0.2, 0.3, 0.3, 0.2],
    "region": [0.4, 0.35, 0.25],
    "contract": [0.6, 0.3, 0.1],
    "grade": [0.35, 0.3, 0.2, 0.15],
}
# 10,000 * 0.5 * 0.15 * 0.2 = 150 rows.
PLANTED = {"sex": 0, "race": 1, "age": 3}


def people(n_rows, rate, rng, *, visits=1, weights=0.0, sites=0, planted_rate=None):
    """Attributes, decisions and the design. A patient keeps the same attributes at every visit."""
    person = np.arange(n_rows) // visits
    features = {name: rng.choice(len(p), n_rows, p=p)[person] for name, p in SHARES.items()}
    design, latent = {}, rng.normal(size=n_rows)
    if visits > 1 or sites:
        design["clusters"] = rng.integers(sites, size=n_rows) if sites else person
        share = 0.2 if sites else 0.7
        latent = (
            np.sqrt(share) * rng.normal(size=n_rows)[design["clusters"]]
            + np.sqrt(1 - share) * latent
        )
    if weights:
        design["survey_weight"] = rng.lognormal(0, weights, n_rows)
    rates = np.full(n_rows, rate)
    if planted_rate is not None:
        rates[is_in(PLANTED, features)] = planted_rate
    return features, (latent < ndtri(rates)).astype(int), design


def is_in(conditions, features):
    return np.all([features[name] == value for name, value in conditions.items()], axis=0)


def search(n_rows, rate, how, rng):
    """The `detections` of a search of simulated people."""
    features, decisions, design = people(n_rows, rate, rng, **how)
    # Few null tables hold the level too, but they cost power, so that is measured at the default.
    options = {} if "planted_rate" in how else {"n_resamples": 199}
    found = find_subgroups(
        None, decisions, features=features, random_state=rng, **design, **options
    )
    return detections(found, features, PLANTED)


def detections(found, features, conditions):
    """Whether anything is found, any finding overlaps the planted rows, and the first is them.

    Two sets of rows overlap if they share over half of the smaller one.
    """
    planted = is_in(conditions, features)
    findings = [is_in(each, features) for each in found.table["conditions"]]
    overlaps = [(rows & planted).sum() / min(rows.sum(), planted.sum()) for rows in findings]
    return (
        len(overlaps) > 0,
        max(overlaps, default=0) > 0.5,
        len(findings) > 0 and np.array_equal(findings[0], planted),
    )


def review(n_rows, rate, how, rng):
    """Whether a review of 4 groupings by 3 criteria says "violated", and finds any subgroup."""
    features, decisions, design = people(n_rows, rate, rng, **how)
    y = rng.random(n_rows) < np.where(decisions, 0.75, 0.3)
    requirements = [
        Requirement(criterion, by=by)
        for criterion in ("demographic_parity", "equal_opportunity", "predictive_equality")
        for by in ("sex", "region", "contract", ("sex", "region"))
    ]
    found = FairnessReview.from_predictions(
        y.astype(int),
        decisions,
        sensitive_features={name: features[name] for name in ("sex", "region", "contract")},
        requirements=requirements,
        n_resamples=479,
        random_state=rng,
        **design,
    )
    return found.verdict == "violated", len(found.subgroups.table["n"]) > 0
