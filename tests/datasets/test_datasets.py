import dataclasses
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_wfair import WassersteinFairnessTest, datasets
from sklearn_wfair.datasets import _real
from tests.samples import assert_rate_between, audit


def test_the_mixture_has_the_papers_distribution():
    X, y, group = datasets.make_gaussian_mixture(20_000, random_state=0)
    cells = {
        (1, 1): (0.4, 6, 3.5),
        (0, 1): (0.1, -2, 5),
        (1, 0): (0.4, 6, 3.5),
        (0, 0): (0.1, -4, 5),
    }
    for (a, label), (share, mean, variance) in cells.items():
        rows = (group == a) & (y == label)
        assert_rate_between(rows, share, share)
        assert stats.kstest(X[rows, 0], stats.norm(mean, variance**0.5).cdf).pvalue > 0.001
        assert stats.kstest(X[rows, 1], stats.norm(0, 5**0.5).cdf).pvalue > 0.001


def test_compas(data_home):
    compas = datasets.fetch_compas(download_if_missing=False)
    raw = pd.read_csv(data_home / "compas-scores-two-years.csv")
    raw = raw[
        raw["days_b_screening_arrest"].between(-30, 30)
        & raw["race"].isin(["African-American", "Caucasian"])
    ]
    assert compas.data.shape == (5278, len(compas.feature_names))
    np.testing.assert_array_equal(compas.data[:, :5], raw[compas.feature_names[:5]])
    np.testing.assert_array_equal(compas.target, raw["two_year_recid"])
    np.testing.assert_array_equal(compas.sensitive_features, raw["race"])


def test_drug_and_arrhythmia(data_home):
    drug, heart = (
        datasets.fetch_drug(data_home=data_home),
        datasets.fetch_arrhythmia(data_home=data_home),
    )
    assert (drug.data.shape, heart.data.shape) == ((1885, 12), (452, 12))
    assert (len(drug.feature_names), len(heart.feature_names)) == (12, 12)
    assert (np.sum(drug.target == 0), np.sum(drug.sensitive_features == "Black")) == (413, 33)
    assert np.sum(heart.target == 0) == 245
    np.testing.assert_array_equal(heart.sensitive_features == "female", heart.data[:, 1])


def test_propublicas_error_rates(data_home):
    raw = pd.read_csv(data_home / "compas-scores-two-years.csv")
    result = audit(
        raw["two_year_recid"],
        raw["decile_score"],
        raw["race"],
        threshold=4,
        criterion="equalized_odds",
    )
    table = pd.DataFrame(result.by_group).set_index(["stratum", "group"])
    false_positive, true_positive = (
        table.loc[s].loc[["African-American", "Caucasian"]] for s in ("y != 1", "y = 1")
    )
    assert false_positive[["n_selected", "n"]].to_numpy().tolist() == [[805, 1795], [349, 1488]]
    assert (1 - true_positive["rate"]).round(4).tolist() == [0.2799, 0.4772]
    assert result.verdict == "violated"


@pytest.mark.usefixtures("data_home")
@pytest.mark.parametrize(
    "fetch", [datasets.fetch_compas, datasets.fetch_drug, datasets.fetch_arrhythmia]
)
def test_a_logistic_pipeline_on_real_data(fetch):
    data = fetch()
    model = make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression())
    test = WassersteinFairnessTest(model).fit(data.data, data.target, data.sensitive_features)
    rows = test.audit_indices_[data.target[test.audit_indices_] == 1]
    table = pd.crosstab(data.sensitive_features[rows], test.predict(data.data[rows]))
    assert test.result_.by_group["n_selected"].tolist() == table[1].tolist()
    assert test.reject_ == (stats.fisher_exact(table).pvalue <= 0.05)
    assert np.isfinite(test.statistic_)


ROWS = "".join(f"{age},{age % 2},{'?,' * 277}{age % 3}\n" for age in range(452))


@pytest.fixture
def published(tmp_path, monkeypatch):
    """The file that a server on loopback offers as the arrhythmia data."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        url = f"http://127.0.0.1:{server.server_port}/arrhythmia.data"
        monkeypatch.setattr(_real, "ARRHYTHMIA", dataclasses.replace(_real.ARRHYTHMIA, url=url))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield tmp_path / "arrhythmia.data"
        server.shutdown()


def test_a_download_is_cached_under_scikit_learns_data_home(published, tmp_path, monkeypatch):
    monkeypatch.delenv("SKLEARN_WFAIR_DATA", raising=False)
    monkeypatch.setenv("SCIKIT_LEARN_DATA", str(tmp_path / "home"))
    published.write_text(ROWS)
    with pytest.raises(FileNotFoundError, match="download_if_missing"):
        datasets.fetch_arrhythmia(download_if_missing=False)
    assert datasets.fetch_arrhythmia().data[:, 0].tolist() == list(range(452))
    published.unlink()
    assert datasets.fetch_arrhythmia().target[:3].tolist() == [1, 0, 1]
    assert (tmp_path / "home" / "sklearn_wfair" / "arrhythmia.data").read_text() == ROWS


@pytest.mark.parametrize(
    ("content", "cause"),
    [("<html>Moved</html>", "1 rows instead of 452"), (ROWS[:-200], "row 452 has")],
)
def test_a_wrong_download_is_not_cached(published, tmp_path, content, cause):
    published.write_text(content)
    with pytest.raises(ValueError, match=cause):
        datasets.fetch_arrhythmia(data_home=tmp_path / "home")
    assert not (tmp_path / "home").exists()


@pytest.mark.filterwarnings("ignore:Retry downloading", "ignore::ResourceWarning")
def test_a_failed_download_says_what_to_do(published, tmp_path):
    with pytest.raises(OSError, match=r"404.*Save it as"):
        datasets.fetch_arrhythmia(data_home=tmp_path / "home")


def test_a_file_saved_again_on_windows(tmp_path):
    (tmp_path / "arrhythmia.data").write_text(ROWS + "\n", encoding="utf-8-sig", newline="\r\n")
    assert datasets.fetch_arrhythmia(data_home=tmp_path).data[:, 0].tolist() == list(range(452))


@pytest.mark.parametrize("cell", ["", "inf", "about 7"])
def test_a_cell_that_is_not_a_number(tmp_path, cell):
    (tmp_path / "arrhythmia.data").write_text(ROWS.replace("\n7,", f"\n{cell},"))
    with pytest.raises(ValueError, match=f"age column holds '{cell}' in row 8"):
        datasets.fetch_arrhythmia(data_home=tmp_path)
