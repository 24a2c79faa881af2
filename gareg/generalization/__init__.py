"""Errors on new data: their bounds, the distance between two fits, and the best split."""
