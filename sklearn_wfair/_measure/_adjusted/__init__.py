"""Gaps between people who are alike in their covariates."""

from sklearn_wfair._measure._adjusted._measurement import AdjustedMeasurement as AdjustedMeasurement
