"""The quick ways of coding and rewriting columns, against NumPy's and pandas' plain ones."""

import numpy as np
import pandas as pd
import pytest

from sklearn_wfair._inputs import range_codes
from sklearn_wfair._inputs._containers import read_features
from sklearn_wfair._inputs._features import Changes
from sklearn_wfair._inputs._levels import TooManyLevelsError, factorize


@pytest.mark.parametrize("n_edges", [0, 1, 7, 40, 41])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_range_codes_match_a_binary_search(n_edges, dtype):
    rng = np.random.default_rng(n_edges)
    edges = np.sort(rng.normal(size=n_edges).round(1))
    numbers = np.r_[rng.normal(size=10_000).round(1), np.nan, np.inf, -np.inf].astype(dtype)
    assert (range_codes(edges, numbers) == np.searchsorted(edges, numbers, "right")).all()


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.int64])
@pytest.mark.parametrize("end", ["lowest", "highest", "both"])
def test_whole_numbers_are_coded_as_numpy_codes_them(dtype, end):
    least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    pools = {"lowest": [least, least + 9], "highest": [most - 9, most], "both": [least, 0, most]}
    values = np.random.default_rng(0).choice(np.array(pools[end], dtype=dtype), 1000)
    codes, levels = factorize(values, 3)
    expected_levels, expected_codes = np.unique(values, return_inverse=True)
    assert levels == expected_levels.tolist()
    assert (codes == expected_codes).all()
    with pytest.raises(TooManyLevelsError):
        factorize(values, 1)


def test_replacing_columns_keeps_a_frames_types_order_and_index():
    frame = pd.DataFrame(
        {
            "z": np.float32([1, 2, 3]),
            "grade": pd.Categorical(["low", "high", "low"], ["low", "high"], ordered=True),
            "kept": pd.array([None, "b", "c"], dtype="string"),
            "count": pd.array([1, None, 3], dtype="Int64"),
            "a": [4, 5, 6],
        },
        index=["p", "q", "q"],
    )
    before = frame.copy()
    rows = np.array([2, 0, 2])
    numbers = np.array([[0.5, 7, 4.5], [1.5, 8, 5], [2.5, 9, 6]])
    grades = {1: (["high", "low"], np.array([0, 0, 1]))}
    changes = Changes(np.array([0, 3, 4]), numbers, np.array([False, True, False]), grades)

    expected = frame.iloc[rows].assign(
        z=np.float32([0.5, 1.5, 2.5]),
        grade=pd.Categorical(["high", "high", "low"], dtype=frame["grade"].dtype),
        count=pd.array([7, 8, 9], dtype="Int64"),
        a=[4.5, 5, 6],
    )
    pd.testing.assert_frame_equal(read_features(frame).replace(rows, changes), expected)
    pd.testing.assert_frame_equal(frame, before)
