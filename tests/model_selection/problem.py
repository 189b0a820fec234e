"""A choice between an unfair, a fair, a weak and a constant model."""

from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline

from tests.samples import proxy_data

X, Y, GROUP = proxy_data(3000)


class Keep(TransformerMixin, BaseEstimator):
    def __init__(self, columns=(0, 1)):
        self.columns = columns

    def fit(self, X, y=None):
        self.n_features_in_ = X.shape[1]
        return self

    def transform(self, X):
        return X[:, list(self.columns)]


MODEL = Pipeline([("keep", Keep()), ("classify", LogisticRegression())])
UNFAIR, FAIR = {"keep__columns": (0, 1)}, {"keep__columns": (0,)}
# The wrong answers come first, where a search that lost its groups would land.
GRID = [{"classify": [DummyClassifier()]}, {"keep__columns": [(0, 1), (2,), (0,)]}]
