"""The Adult census data."""

import numpy as np
from sklearn.utils import Bunch

from sklearn_wfair.datasets._files import UCI, DataHome, Source, as_integers, one_of

ADULT = Source(f"{UCI}/adult/adult.data", n_rows=32_561, n_columns=15, copy_name="adult.csv.gz")

_COLUMNS = (
    *("age", "workclass", "fnlwgt", "education", "education_num", "marital_status", "occupation"),
    *("relationship", "race", "sex", "capital_gain", "capital_loss", "hours_per_week"),
    "native_country",
)
_NUMERIC = {"age", "fnlwgt", "education_num", "capital_gain", "capital_loss", "hours_per_week"}
_RACES = ["Amer-Indian-Eskimo", "Asian-Pac-Islander", "Black", "Other", "White"]
_INCOMES = ["<=50K", ">50K"]


def fetch_adult(data_home: DataHome = None, download_if_missing: bool = True) -> Bunch:
    """Load the Adult data of Becker and Kohavi (1996), from the UCI repository. Needs pandas.

    Parameters
    ----------
    data_home, download_if_missing
        As in :func:`fetch_compas`. The file is ``adult.data``, or a gzipped copy with a header
        named ``adult.csv.gz``.

    Returns
    -------
    Bunch
        ``data``, a pandas frame of shape (32561, 13) with integer and categorical columns, and its
        ``feature_names``; ``target``, 1 for an income above $50,000, and ``target_names``;
        ``sensitive_features``, a frame of sex and race, which are features too; and
        ``survey_weight``, the census weight ``fnlwgt``. Three categorical columns have missing
        values.
    """
    try:
        import pandas as pd
    except ImportError as error:
        raise ImportError("fetch_adult returns a pandas frame: pip install pandas") from error

    fields = ADULT.load(data_home, download_if_missing)
    one_of(fields[:, _COLUMNS.index("sex")], ["Female", "Male"], "sex")
    one_of(fields[:, _COLUMNS.index("race")], _RACES, "race")
    data = pd.DataFrame(
        {
            name: as_integers(values, name)
            if name in _NUMERIC
            else pd.Series(values).mask(np.isin(values, ["", "?"])).astype("category")
            for name, values in zip(_COLUMNS, fields.T, strict=False)
        }
    )
    survey_weight = data.pop("fnlwgt").to_numpy(dtype=np.float64)
    return Bunch(
        data=data,
        feature_names=list(data.columns),
        target=(one_of(fields[:, -1], _INCOMES, "income") == _INCOMES[1]).astype(int),
        target_names=list(_INCOMES),
        sensitive_features=data[["sex", "race"]].copy(),
        survey_weight=survey_weight,
    )
