"""The paper's synthetic example."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state, check_scalar

from sklearn_wfair._typing import Floats, Ints


def make_gaussian_mixture(n_samples: int, *, random_state: Any = None) -> tuple[Floats, Ints, Ints]:
    """Generate a small data set with two features and two groups, for trying out the test.

    The first feature differs sharply between the groups. The second is the same noise for everyone,
    so a classifier that uses only that one is exactly fair. This is the Gaussian mixture in
    Appendix B.1 of the paper that the test comes from.

    Parameters
    ----------
    n_samples : int
        The number of rows.
    random_state : int, RandomState, Generator or None, default=None
        Pass an int for the same rows on every call.

    Returns
    -------
    X : ndarray of shape (n_samples, 2)
        The features.
    y : ndarray of shape (n_samples,)
        Labels, 0 or 1 with equal probability.
    sensitive_features : ndarray of shape (n_samples,)
        The group: 1 with probability 0.8, otherwise 0.

    Examples
    --------
    >>> X, y, group = make_gaussian_mixture(500, random_state=0)
    >>> X.shape
    (500, 2)
    """
    check_scalar(n_samples, "n_samples", (int, np.integer), min_val=1)
    is_generator = isinstance(random_state, np.random.Generator)
    rng = random_state if is_generator else check_random_state(random_state)
    group = (rng.random(n_samples) < 0.8).astype(np.int64)
    y = (rng.random(n_samples) < 0.5).astype(np.int64)
    mean = np.where(group == 1, 6.0, np.where(y == 1, -2.0, -4.0))
    variance = np.where(group == 1, 3.5, 5.0)
    X = np.column_stack([rng.normal(mean, np.sqrt(variance)), rng.normal(0, 5**0.5, n_samples)])
    return X, y, group
