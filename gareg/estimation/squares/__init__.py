"""The fitter for squared error, which works on block moments."""
