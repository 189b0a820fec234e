import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from sklearn_wfair.distance import FeatureCost, boundary_distance
from sklearn_wfair.distance._measure import measure_distances, move
from tests.distance._support import CATEGORIES, NUMBERS, encoded, make_numbers, make_people

X, y = make_numbers(n_rows=40)
X = np.round(4 * X)
PEOPLE, HIRED = make_people(n_rows=40)


@pytest.fixture(
    params=[
        LogisticRegression(),
        DecisionTreeClassifier(max_depth=4, random_state=0),
        GradientBoostingClassifier(n_estimators=5, learning_rate=0.5, random_state=0),
        SVC(),
    ],
    ids=lambda model: type(model).__name__,
)
def model(request):
    return pickle.loads(pickle.dumps(request.param))


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def dense(rows):
    return rows.toarray() if sparse.issparse(rows) else np.asarray(rows, dtype=float)


@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        read_only,
        lambda X: X.astype(np.float32),
        lambda X: X.astype(np.int16),
        lambda X: X.astype(object),
        lambda X: pd.DataFrame(X.astype(int), index=np.arange(len(X)) // 2),
        lambda X: pd.DataFrame(X, columns=list("abcd")).astype({"a": "Int64", "b": "float32"}),
        lambda X: pl.DataFrame(X.astype(int)),
        sparse.csr_array,
        sparse.csc_matrix,
    ],
)
def test_containers(model, convert):
    rows = convert(X)
    model = make_pipeline(MaxAbsScaler(), model)
    cost = FeatureCost(scale="std", immutable=[3])
    expected = boundary_distance(model.fit(X, y), X, cost=cost).distance
    # Column names must match those at fitting, and so must SVC's storage.
    if hasattr(rows, "columns") or isinstance(model[-1], SVC):
        model.fit(rows, y)
    result = boundary_distance(model, rows, cost=cost)
    assert type(result.points) is type(rows)
    finite = np.isfinite(result.distance)
    np.testing.assert_array_equal(model.predict(result.points) != model.predict(rows), finite)
    np.testing.assert_array_equal(dense(result.points)[:, 3], X[:, 3])
    np.testing.assert_allclose(result.distance, expected, rtol=0.02, atol=1e-3)
    assert move(model, rows, np.array([], dtype=int), cost=cost).shift.shape == (0, 4)


@pytest.mark.parametrize("factor", [1e-9, 1e9])
def test_units_of_any_size(model, factor):
    model = make_pipeline(StandardScaler(), model)
    X, y = make_numbers(n_rows=40)
    expected = boundary_distance(model.fit(X, y), X).distance
    result = boundary_distance(model.fit(X * factor, y), X * factor)
    assert np.all(model.predict(result.points) != model.predict(X * factor))
    np.testing.assert_allclose(result.distance / factor, expected, rtol=0.02)


@pytest.mark.parametrize("convert", [np.array, pd.DataFrame])
@pytest.mark.parametrize("cost", ["auto", "l2"])
def test_steps_that_write_in_place(model, convert, cost):
    model = make_pipeline(StandardScaler(copy=False), model).fit(X.copy(), y)
    rows, before = convert(X.copy()), pickle.dumps(model)
    result = measure_distances(model, rows, cost=cost)
    np.testing.assert_array_equal(rows, X)
    np.testing.assert_array_equal(result.predicted, model.predict(X.copy()))
    assert pickle.dumps(model) == before


def test_repeated_rows_that_differ_in_a_fixed_column(model):
    model = encoded(model).fit(PEOPLE, HIRED)
    rows = pd.concat([PEOPLE[:8].assign(sex=sex) for sex in "fmf"])
    moves = move(model, rows, np.arange(24)[::-1], cost="l2", fixed=[3])
    np.testing.assert_array_equal(moves.distance[:8], moves.distance[16:])
    flipped = model.predict(moves.points) != model.predict(rows[::-1])
    np.testing.assert_array_equal(flipped, np.isfinite(moves.distance))


def test_move_agrees_with_measure(model):
    model = encoded(model).fit(PEOPLE, HIRED)
    options = {"cost": FeatureCost(1, scale="std", delta=0.3), "fixed": [3]}
    rows = np.array([31, 2, 17, 2, 8, 9, 10, 11, 12, 13])
    moves = move(model, PEOPLE, rows, **options)
    np.testing.assert_array_equal(
        moves.distance, measure_distances(model, PEOPLE, **options).distance[rows]
    )
    before = PEOPLE.iloc[rows]
    assert moves.points.index.equals(before.index)
    assert moves.feature_names == ["age", "job", "income", "sex"]
    assert moves.categorical.tolist() == [False, True, False, True]
    np.testing.assert_array_equal(
        moves.shift[:, [0, 2]], moves.points[NUMBERS].to_numpy() - before[NUMBERS].to_numpy()
    )
    np.testing.assert_array_equal(
        moves.shift[:, 1], moves.points["job"].array != before["job"].array
    )
    assert not moves.shift[:, 3].any()
    assert move(model, PEOPLE, np.array([], dtype=int), **options).points.shape == (0, 4)
    with pytest.raises(ValueError, match="positions from 0 to 39"):
        move(model, PEOPLE, np.array([40]), **options)


@pytest.mark.parametrize(
    "rows",
    [
        PEOPLE.astype({"job": pd.CategoricalDtype(["engineer", "pilot", "cook", "clerk"])}),
        PEOPLE.astype({"job": object}).assign(sex=PEOPLE["sex"] == "f"),
        pl.from_pandas(PEOPLE),
        pl.from_pandas(PEOPLE).cast({"job": pl.Categorical, "sex": pl.Enum(["m", "f"])}),
    ],
)
def test_categories_keep_their_type(model, rows):
    # By position: scikit-learn 1.6 cannot read column names from recent versions of polars.
    columns = make_column_transformer((StandardScaler(), [0, 2]), (OneHotEncoder(), [1, 3]))
    model = make_pipeline(columns, model).fit(rows, HIRED)
    points = boundary_distance(model, rows, cost=FeatureCost(delta=0.01)).points
    assert np.all(model.predict(points) != model.predict(rows))
    assert list(points["job"]) != list(rows["job"])
    for name in CATEGORIES:
        assert points[name].dtype == rows[name].dtype
        assert set(points[name]) <= set(rows[name])


def test_rows_move_only_to_levels_the_encoder_knows(model):
    model = encoded(model, handle_unknown="ignore").fit(PEOPLE, HIRED)
    rows = PEOPLE.assign(job=["cook", "pilot"] * 20)
    jobs = boundary_distance(model, rows, cost=FeatureCost(delta=0.01)).points["job"]
    assert "engineer" in set(jobs)
    assert "pilot" not in set(jobs.iloc[::2])


def test_an_imputers_placeholder_is_not_a_category(model):
    rows = np.array([["a"], ["b"], [np.nan]] * 10, dtype=object)
    imputer = SimpleImputer(strategy="constant", fill_value="unknown")
    model = make_pipeline(imputer, OneHotEncoder(), model).fit(rows, [0, 0, 1] * 10)
    assert np.isinf(boundary_distance(model, rows).distance).all()


def test_missing_values_in_a_frame(model):
    rows = PEOPLE.copy()
    rows.iloc[::5, 1] = np.nan
    rows.iloc[::4, 2] = np.nan
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()), NUMBERS),
        (make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder()), CATEGORIES),
    )
    model = make_pipeline(columns, model).fit(rows, HIRED)
    result = boundary_distance(model, rows, cost=FeatureCost(scale="std", delta=0.2))
    pd.testing.assert_frame_equal(result.points.isna(), rows.isna())
    flipped = model.predict(result.points) != model.predict(rows)
    np.testing.assert_array_equal(flipped, np.isfinite(result.distance))
    assert flipped.mean() > 0.8


def test_text(model):
    texts = np.where(HIRED, "a fine letter", "a poor letter").tolist()
    alone = make_pipeline(TfidfVectorizer(), model).fit(texts, HIRED)
    assert measure_distances(alone, texts, cost="auto").cost == "score"
    with pytest.raises(ValueError, match='cost="score"'):
        boundary_distance(alone, texts)

    rows = PEOPLE[NUMBERS].assign(letter=texts[1:] + texts[:1])
    columns = make_column_transformer((TfidfVectorizer(), "letter"), (StandardScaler(), NUMBERS))
    beside = make_pipeline(columns, model).fit(rows, HIRED)
    with pytest.raises(ValueError, match=r"'letter' holds text .*cost=\"score\""):
        boundary_distance(beside, rows)
    points = boundary_distance(beside, rows, cost=FeatureCost(immutable=["letter"])).points
    assert points["letter"].equals(rows["letter"])
    assert np.all(beside.predict(points) != beside.predict(rows))


def test_sparse_data_too_wide_to_densify():
    n_rows, n_columns = 50_000, 500_000
    rng = np.random.default_rng(0)
    where = (np.arange(n_rows), rng.integers(n_columns, size=n_rows))
    wide = sparse.csr_array((np.ones(n_rows), where), shape=(n_rows, n_columns))
    model = LogisticRegression().fit(X, y)
    model.coef_, model.n_features_in_ = rng.normal(size=(1, n_columns)), n_columns
    expected = np.abs(model.decision_function(wide)) / np.linalg.norm(model.coef_)
    np.testing.assert_allclose(measure_distances(model, wide, cost="auto").distance, expected)
    moves = move(model, wide, np.arange(6), cost="l1")
    assert moves.shift.nnz == 6
    assert np.all(model.predict(moves.points) != model.predict(wide[:6]))
