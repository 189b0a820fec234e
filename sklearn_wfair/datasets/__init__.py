"""Adult, and the data sets of Si, Murthy, Blanchet and Nguyen (2021) as in their Appendix B."""

from sklearn_wfair.datasets._adult import fetch_adult
from sklearn_wfair.datasets._mixture import make_gaussian_mixture
from sklearn_wfair.datasets._real import fetch_arrhythmia, fetch_compas, fetch_drug

__all__ = ["fetch_adult", "fetch_arrhythmia", "fetch_compas", "fetch_drug", "make_gaussian_mixture"]
