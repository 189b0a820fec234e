import shutil

import numpy as np
import pandas as pd
import pytest

from sklearn_wfair.datasets import fetch_adult


@pytest.fixture(scope="module")
def raw(data_home):
    if not (data_home / "adult.csv.gz").exists():
        pytest.skip("The gzipped copy of Adult is not in the data folder")
    return pd.read_csv(data_home / "adult.csv.gz")


def test_adult_equals_what_pandas_reads(raw):
    adult = fetch_adult(download_if_missing=False)
    expected = raw.drop(columns=["fnlwgt", "income-per-year"]).set_axis(adult.feature_names, axis=1)
    pd.testing.assert_frame_equal(adult.data.astype(object), expected.astype(object))
    np.testing.assert_array_equal(adult.target, raw["income-per-year"] == ">50K")
    np.testing.assert_array_equal(adult.survey_weight, raw["fnlwgt"])
    assert adult.sensitive_features["sex"].value_counts().tolist() == [21_790, 10_771]


def test_the_published_spelling_gives_the_same_data(raw, tmp_path):
    lines = raw.to_csv(header=False, index=False, na_rep="?").replace(",", ", ")
    (tmp_path / "adult.data").write_text(lines + "\n")
    published, copy = fetch_adult(tmp_path, False), fetch_adult(download_if_missing=False)
    pd.testing.assert_frame_equal(published.data, copy.data)
    np.testing.assert_array_equal(published.target, copy.target)


@pytest.mark.usefixtures("raw")
def test_a_truncated_copy_is_refused(data_home, tmp_path):
    copy = shutil.copyfile(data_home / "adult.csv.gz", tmp_path / "adult.csv.gz")
    copy.write_bytes(copy.read_bytes()[:100_000])
    with pytest.raises(ValueError, match="is not the published"):
        fetch_adult(tmp_path, False)


@pytest.mark.parametrize("text", ["77.516", "77.000", "7.8E+04", ""])
def test_a_reformatted_number_is_refused(raw, tmp_path, text):
    changed = raw.astype(object)
    changed.loc[2, "fnlwgt"] = text
    changed.to_csv(tmp_path / "adult.data", header=False, index=False)
    with pytest.raises(ValueError, match=r"fnlwgt column holds .* in row 3, not a whole number"):
        fetch_adult(tmp_path, False)
