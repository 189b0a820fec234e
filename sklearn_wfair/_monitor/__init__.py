"""A deployed model, period by period, with one error rate for its whole life."""

from sklearn_wfair._monitor._monitor import FairnessMonitor as FairnessMonitor
from sklearn_wfair._monitor._page import monitor_document as monitor_document
from sklearn_wfair._monitor._plot import MonitorDisplay as MonitorDisplay
