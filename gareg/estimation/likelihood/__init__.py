"""The fitter for any other loss, which works on the rows."""
