"""Groups from an unshuffled table are refused beside a shuffled X, and aligned ones are not."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from sklearn_wfair import WassersteinFairnessTest
from tests.safeguards.rows import FOUR_FIFTHS

N = 9000


def table(seed):
    """Ages rise within runs of 400 rows, as in a file that was put together from sorted parts."""
    rng = np.random.default_rng(seed)
    age = 20 + np.arange(N) % 400 // 8 + rng.integers(5, size=N)
    data = pd.DataFrame({"age": age, "income": rng.normal(age / 15), "debt": rng.normal(size=N)})
    return data.assign(repaid=data["income"] - data["debt"] + rng.normal(size=N) > 3)


def verdict(rows, age):
    X = rows[["income", "debt"]]
    model = LogisticRegression().fit(X, rows["repaid"])
    test = WassersteinFairnessTest(
        model, bands={"age": [40]}, held_out=True, pos_label=True, **FOUR_FIFTHS
    )
    return test.fit(X, None, age).result_.verdict


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("mistake", ["first rows", "last rows", "sorted array"])
def test_groups_from_the_unshuffled_table_are_refused(seed, mistake):
    data = table(seed)
    rows = data.sample(3000, random_state=seed)
    age = {
        "first rows": data[["age"]][:3000],
        "last rows": data[["age"]][-3000:],
        "sorted array": {"age": rows["age"].sort_index().to_numpy()},
    }[mistake]
    with pytest.raises(ValueError, match="before the rows were shuffled"):
        verdict(rows, age)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("is_sorted", [False, True])
def test_aligned_groups_with_a_new_index_are_accepted(seed, is_sorted):
    rows = table(seed).sample(3000, random_state=seed)
    rows = rows.sort_values("age") if is_sorted else rows
    assert verdict(rows, rows[["age"]].reset_index(drop=True)) == "violated"
