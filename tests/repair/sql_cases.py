"""Rules of every kind, with rows that are awkward for a database."""

from functools import cache

import numpy as np

from sklearn_wfair import Requirement
from tests.repair.jobs import HOURS, JOB, PARITY, fit_quietly, lending

SCORE = "the 'score\" `\\"
TOWNS = np.array(["Évry", "Evry", "ΑΡΓΟΣ", "back\\slash", "50%"], dtype=object)
RULES = {
    "points": (PARITY, {"selection_rate": 0.3}),
    "slopes": (Requirement("equal_opportunity", tolerance=0.08), {"monotonic_cst": {HOURS: -1}}),
    "groups": (PARITY, {"use_groups": True, "threshold": 1 / 3}),
    "tiers": (PARITY, {"threshold": [0.5, 0.7, 0.3]}),
}


def with_more_columns(n_rows, seed):
    X, y, sex = lending(n_rows, seed)
    rng = np.random.default_rng(seed)
    shift = (sex == "m").to_numpy() * rng.integers(2, size=n_rows)
    X = X.assign(
        town=TOWNS[np.minimum(rng.integers(5, size=n_rows) + shift, 4)],
        insured=np.where(rng.random(n_rows) < 0.4 + 0.2 * shift, "yes", "no"),
        code=np.minimum(rng.integers(3, size=n_rows) + shift, 2).astype(str),
    )
    return X, y, sex


@cache
def repair(name):
    requirement, options = RULES[name]
    return fit_quietly(*with_more_columns(3000, 0), requirement, **options)


@cache
def awkward_rows(name, dtype="float64"):
    """New rows with unseen and respelled values, and values and scores on every edge."""
    rule = repair(name).rule_
    new, _, sex = with_more_columns(300, 1)
    new = new.assign(
        region=new["region"].astype(int), sex=sex.where(new.index % 4 > 0, " " + sex.str.upper())
    )
    new.loc[::17, JOB] = "astronaut"
    new.loc[::19, JOB] = " "
    for column in (JOB, "town", "insured"):
        new.loc[::2, column] = new[column].str.upper() + "  "
        new.loc[::5, column] = new[column].str.lower()
    new.loc[::70, JOB] += "\N{NO-BREAK SPACE}"
    table = rule.table
    edges = table["low"][(table["feature"] == HOURS) & np.isfinite(table["low"])]
    new.loc[::3, HOURS] = np.resize([*edges, *np.nextafter(edges, 0), 1e30, -1e30], 100)
    new[HOURS] = new[HOURS].astype(dtype)
    new["p"] = new["p"].astype(dtype)

    # Bisect for the two neighbouring scores between which each row's decision changes.
    low, high = np.zeros(300, dtype), np.ones(300, dtype)
    for _ in range(60):
        middle = (low + high) / 2
        is_selected = rule.decide(middle, new, new["sex"])
        low, high = np.where(is_selected, low, middle), np.where(is_selected, middle, high)
    return new.assign(**{SCORE: np.choose(new.index % 3, [low, high, new["p"]])})
