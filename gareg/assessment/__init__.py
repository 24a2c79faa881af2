"""Held-out errors and bounds for statsmodels' estimators."""

from gareg.assessment.assess import assess
from gareg.assessment.results import Assessment

__all__ = ["Assessment", "assess"]
