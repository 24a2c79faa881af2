"""Estimators of other packages, refitted on each training set."""
