"""Treatment effects with valid standard errors after selecting controls."""
