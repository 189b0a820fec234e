import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sklearn_wfair._inputs._levels import spelling_key
from tests.samples import audit, caveats_ignored, scored


@given(
    seed=st.integers(0, 2**32 - 1),
    n_groups=st.integers(2, 4),
    names=st.one_of(
        st.lists(kind, min_size=4, max_size=4, unique_by=spelling_key)
        for kind in (
            st.text(st.characters(codec="utf-8"), max_size=5).filter(str.strip),
            st.integers(-(2**62), 2**62),
        )
    ),
    labels=st.sampled_from([(0, 1), (-1, 1), ("no", "yes"), (False, True), (2.0, 5.0)]),
    container=st.sampled_from([list, tuple, pd.Series, pl.Series, lambda v: np.array(v, object)]),
    unit=st.sampled_from([1e-9, 0.3, 1e9]),
    criterion=st.sampled_from(["demographic_parity", "equal_opportunity", "equalized_odds"]),
    window=st.sampled_from([{}, {"tolerance": 0.05}, {"min_ratio": 0.9}]),
    tied=st.booleans(),
)
def test_presentation_never_changes_the_result(
    seed, n_groups, names, labels, container, unit, criterion, window, tied
):
    y, score, group = scored(200, n_groups, seed=seed)
    score = score.round(1) if tied else score
    order = np.random.default_rng(seed).permutation(200)
    options = {"criterion": criterion, "n_resamples": 199} | window
    with caveats_ignored():
        clean = audit(y, score, group, **options)
        messy = audit(
            container([labels[label] for label in y[order]]),
            container((score[order] * unit).tolist()),
            container([names[g] for g in group[order]]),
            pos_label=labels[1],
            **options,
        )
    assert messy.statistic / unit == pytest.approx(clean.statistic, rel=1e-7)
    assert messy.pvalue == pytest.approx(clean.pvalue, rel=1e-9)
    assert messy.verdict == clean.verdict
