"""COMPAS, Drug and Arrhythmia."""

import numpy as np
from sklearn.utils import Bunch

from sklearn_wfair.datasets._files import UCI, DataHome, Source, as_numbers, one_of

_COMPAS_COUNTS = ("age", "priors_count", "juv_fel_count", "juv_misd_count", "juv_other_count")
_COMPAS_SAMPLE = 5278
_COMPAS_RACES = ["African-American", "Caucasian", "Asian", "Hispanic", "Native American", "Other"]
_DRUG_FEATURES = (
    *("age", "gender", "education", "country", "ethnicity", "neuroticism", "extraversion"),
    *("openness", "agreeableness", "conscientiousness", "impulsiveness"),
    "sensation_seeking",
)
_ARRHYTHMIA_FEATURES = (
    *("age", "sex", "height", "weight", "qrs_duration", "pr_interval", "qt_interval"),
    *("t_interval", "p_interval", "qrs_angle", "t_angle", "p_angle"),
)

COMPAS = Source(
    "https://raw.githubusercontent.com/propublica/compas-analysis/master/"
    "compas-scores-two-years.csv",
    n_rows=7214,
    header=(
        *_COMPAS_COUNTS,
        *("sex", "race", "c_charge_degree", "days_b_screening_arrest", "is_recid"),
        *("score_text", "decile_score", "two_year_recid"),
    ),
)
DRUG = Source(f"{UCI}/00373/drug_consumption.data", n_rows=1885, n_columns=32)
ARRHYTHMIA = Source(f"{UCI}/arrhythmia/arrhythmia.data", n_rows=452, n_columns=280)


def fetch_compas(data_home: DataHome = None, download_if_missing: bool = True) -> Bunch:
    """Load ProPublica's COMPAS data ("Machine Bias", 2016), as the paper samples it.

    These are the 5,278 African-American and Caucasian defendants that pass ProPublica's filters.

    Parameters
    ----------
    data_home : path, optional
        The folder that holds the publisher's file. The default is ``SKLEARN_WFAIR_DATA`` if that
        is set, and otherwise ``sklearn_wfair`` under scikit-learn's data home.
    download_if_missing : bool, default=True
        If False, raise ``FileNotFoundError`` instead of downloading.

    Returns
    -------
    Bunch
        ``data`` (5278, 7) and its ``feature_names``; ``target``, 1 for a new charge within two
        years; ``sensitive_features``, race, which is not among the features; ``sex``; and
        ``decile_score``, the vendor's own score, which flags a defendant above 4.
    """
    column = dict(zip(COMPAS.header, COMPAS.load(data_home, download_if_missing).T, strict=True))
    days = as_numbers(column["days_b_screening_arrest"], "days_b_screening_arrest", missing="")
    number = {
        name: as_numbers(column[name], name)
        for name in (*_COMPAS_COUNTS, "is_recid", "decile_score", "two_year_recid")
    }
    degree = one_of(column["c_charge_degree"], ["F", "M", "O"], "c_charge_degree")
    race = one_of(column["race"], _COMPAS_RACES, "race")
    sex = one_of(column["sex"], ["Female", "Male"], "sex")
    kept = (
        (np.abs(days) <= 30)
        & (number["is_recid"] != -1)
        & (degree != "O")
        & ~np.isin(column["score_text"], ["", "N/A"])
        & np.isin(race, _COMPAS_RACES[:2])
    )
    if kept.sum() != _COMPAS_SAMPLE:
        raise ValueError(
            f"{COMPAS.filename} is not as published: {kept.sum():,} rows pass the paper's filters "
            f"instead of {_COMPAS_SAMPLE:,}."
        )
    features = [number[name] for name in _COMPAS_COUNTS]
    return Bunch(
        data=np.column_stack([*features, degree == "F", sex == "Male"])[kept],
        feature_names=[*_COMPAS_COUNTS, "is_felony", "is_male"],
        target=number["two_year_recid"][kept].astype(int),
        sensitive_features=race[kept],
        sex=sex[kept],
        decile_score=number["decile_score"][kept].astype(int),
    )


def fetch_drug(data_home: DataHome = None, download_if_missing: bool = True) -> Bunch:
    """Load the drug consumption survey of Fehrman, Egan and Mirkes (2015), from the UCI repository.

    Parameters
    ----------
    data_home, download_if_missing
        As in :func:`fetch_compas`.

    Returns
    -------
    Bunch
        ``data`` (1885, 12), as the publisher quantified it, and its ``feature_names``;
        ``target``, 1 for having ever used cannabis; ``sensitive_features``, "Black" (33 rows) or
        "Other". Ethnicity is also a feature.
    """
    fields = DRUG.load(data_home, download_if_missing)
    data = np.column_stack(list(map(as_numbers, fields.T[1:], _DRUG_FEATURES)))
    cannabis = one_of(fields[:, 18], [f"CL{level}" for level in range(7)], "cannabis")
    return Bunch(
        data=data,
        feature_names=list(_DRUG_FEATURES),
        target=(cannabis != "CL0").astype(int),
        sensitive_features=np.where(np.isclose(data[:, 4], -1.10702, atol=0.01), "Black", "Other"),
    )


def fetch_arrhythmia(data_home: DataHome = None, download_if_missing: bool = True) -> Bunch:
    """Load the arrhythmia data of Guvenir, Acar and Muderrisoglu (1998), from the UCI repository.

    Parameters
    ----------
    data_home, download_if_missing
        As in :func:`fetch_compas`.

    Returns
    -------
    Bunch
        ``data`` (452, 12), the first twelve features, and its ``feature_names``; ``target``, 1
        for any class but normal; ``sensitive_features``, "female" or "male". Sex is also a
        feature. Two angles have missing values, kept as NaN, so most models need an imputer.
    """
    fields = ARRHYTHMIA.load(data_home, download_if_missing)
    features = zip(fields.T, _ARRHYTHMIA_FEATURES, strict=False)
    data = np.column_stack([as_numbers(values, name, missing="?") for values, name in features])
    if not np.isin(data[:, 1], [0, 1]).all():
        raise ValueError("The sex column must hold only 0 (male) and 1 (female).")
    return Bunch(
        data=data,
        feature_names=list(_ARRHYTHMIA_FEATURES),
        target=(as_numbers(fields[:, -1], "class") != 1).astype(int),
        sensitive_features=np.where(data[:, 1] == 1, "female", "male"),
    )
