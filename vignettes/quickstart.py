"""A first fit on real data: murder rates in the US states, 2009."""

import statsmodels.api as sm

import gareg

data = sm.datasets.statecrime.load_pandas().data
results = gareg.fit("log(murder) ~ (poverty + hs_grad + single + white + urban)**2", data)
print(results.summary())
