"""The Wasserstein projection test of group fairness, for scikit-learn classifiers."""
