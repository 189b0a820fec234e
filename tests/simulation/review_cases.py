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


def people(
    n_rows, rate, rng, *, visits=1, weights=0.0, sites=0, planted_rate=None, n_attributes=None
):
    """Attributes, decisions and the design. A patient keeps the same attributes at every visit."""
    person = np.arange(n_rows) // visits
    features = {
        name: rng.choice(len(p), n_rows, p=p)[person]
        for name, p in list(SHARES.items())[:n_attributes]
    }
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


def cluster_codes(n_rows, sizes, rng):
    """Consecutive rows in clusters of a fixed size, of log-normal sizes, or with a few large."""
    if sizes == "log-normal":
        shares = rng.lognormal(0, 1, 150)
        return np.sort(rng.choice(150, n_rows, p=shares / shares.sum()))
    if sizes == "few large":
        return np.repeat(np.arange(n_rows), np.where(rng.random(n_rows) < 0.01, 30, 1))[:n_rows]
    return np.arange(n_rows) // sizes


def undersampled(
    n_rows,
    rate,
    rng,
    *,
    thinned=0,
    factor=1,
    where=None,
    sizes=1,
    nested=True,
    whole_clusters=False,
    size_effect=0.0,
    oversampled=1,
):
    """A fair population of which 1 in `factor` rows with the decision `thinned` is kept.

    Three attributes have four values each, of which one is 1.5% of people. They belong to the
    cluster if `nested`, and else to the row. `where` limits the thinning to one value of the first
    attribute, or to a "hidden" half; "score" thins by a noisy score instead.
    `whole_clusters` thins by the decision on a cluster's first
    row. `size_effect` gives larger clusters other rates. `oversampled` keeps that many times more
    of one value of the second attribute.
    """
    cluster = cluster_codes(n_rows, sizes, rng)
    owner = cluster if nested else np.arange(n_rows)
    shares = {"a": [0.25] * 4, "b": [0.25] * 4, "c": [0.4, 0.385, 0.2, 0.015]}
    features = {name: rng.choice(4, n_rows, p=p)[owner] for name, p in shares.items()}
    latent = np.sqrt(0.5) * (rng.normal(size=n_rows)[cluster] + rng.normal(size=n_rows))
    size = np.bincount(cluster)[cluster]
    decisions = (latent + size_effect * (size > np.median(size)) < ndtri(rate)).astype(int)

    unit = cluster.searchsorted(cluster) if whole_clusters else np.arange(n_rows)
    is_thinned = decisions[unit] == thinned
    if where == "score":
        is_thinned = (latent + rng.normal(0, 0.7, n_rows) < ndtri(rate)) == thinned
    elif where is not None:
        is_thinned &= rng.random(n_rows) < 0.5 if where == "hidden" else features["a"] == where
    weight = np.where(is_thinned, factor, 1.0) * np.where(features["b"] == 0, 1, oversampled)
    kept = rng.random(n_rows)[unit] < 1 / weight
    design = {"survey_weight": weight[kept], "clusters": cluster[kept]}
    return {name: column[kept] for name, column in features.items()}, decisions[kept], design


def search_undersampled(n_rows, rate, how, rng):
    """Whether a search of an `undersampled` fair population finds anything."""
    features, decisions, design = undersampled(n_rows, rate, rng, **how)
    found = find_subgroups(
        None, decisions, features=features, n_resamples=99, random_state=rng, **design
    )
    return len(found.table["n"]) > 0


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


def marked(ratio, rng):
    """Whether a review marks any subgroup, if one of 1,000 rows in 9,000 has this true ratio."""
    features = {name: rng.integers(3, size=9000) for name in "ab"}
    rates = np.where(is_in({"a": 0, "b": 0}, features), 0.5 * ratio, 0.5)
    found = FairnessReview.from_predictions(
        None,
        rng.random(9000) < rates,
        sensitive_features=features,
        requirements=Requirement.four_fifths(True),
        n_resamples=99,
        random_state=rng,
    )
    return found.subgroups.table["breaks_requirement"].any()


def interacts(interaction, rng):
    """Whether the top finding is said to go beyond its conditions, which each add 0.08."""
    features = {name: rng.integers(2, size=6000) for name in "abc"}
    rates = 0.3 + 0.08 * sum(features.values()) + interaction * features["a"] * features["b"]
    found = find_subgroups(
        None, rng.random(6000) < rates, features=features, n_resamples=99, random_state=rng
    )
    return not found.table["is_explained"][0]
