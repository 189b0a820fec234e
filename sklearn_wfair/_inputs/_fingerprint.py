"""Recognising X again without keeping it."""

import hashlib
from typing import Any

import numpy as np
from scipy import sparse

from sklearn_wfair._inputs._containers import read_features


def fingerprint(X: Any) -> str:
    """A digest of X's values that does not depend on their container or storage."""
    digest = hashlib.sha256()
    if sparse.issparse(X):
        stored = sparse.csr_array(X, dtype=np.float64, copy=True)
        stored.sum_duplicates()
        stored.eliminate_zeros()
        parts = [np.array(stored.shape), stored.indptr, stored.indices, stored.data]
        columns = iter(parts)
    else:
        features = read_features(X)
        columns = map(features.values, range(features.n_columns))
    for values in columns:
        try:
            digest.update(values.astype(np.float64).tobytes())
        except (TypeError, ValueError):
            digest.update(repr(values.tolist()).encode())
    return digest.hexdigest()
