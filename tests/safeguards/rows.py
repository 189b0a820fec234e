"""Rows on which the decisions break the four-fifths rule."""

import numpy as np
import pandas as pd

RNG = np.random.default_rng(0)
N = 6000
GROUP = pd.Series(RNG.integers(2, size=N))
X = pd.DataFrame({"a": RNG.normal(GROUP), "b": RNG.normal(size=N)})
SCORE = X["a"] + X["b"]
Y = (SCORE + RNG.normal(size=N) > 0.5).astype(int)
DECISION = (SCORE > 0.5).astype(int)
FOUR_FIFTHS = {"criterion": "demographic_parity", "min_ratio": 0.8}
