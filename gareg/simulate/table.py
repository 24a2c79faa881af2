"""Table 3 of Xu, Hong and Fisher."""

import pandas as pd

from gareg.simulate.design import Design
from gareg.simulate.study import FITS, run
from gareg.support.threads import working

_ROWS = ["bias", "ete", "ege", "rsquared", "rsquared_oos", "gr2"]

# By the standard deviation of u and p: the lasso's values, then the baseline's.
_PUBLISHED = {
    (1, 200): [
        (0.7923, 0.9167, 1.1132, 0.9994, 0.9993, 0.9988),
        (0.9559, 0.2164, 5.2109, 0.9999, 0.9967, 0.9965),
    ],
    (1, 500): [
        (0.8810, 0.8625, 1.1478, 0.9994, 0.9993, 0.9987),
        (11.7530, 832.9988, 852.5822, 0.4678, 0.4681, 0.3659),
    ],
    (5, 200): [
        (3.8048, 22.2476, 27.8672, 0.9866, 0.9830, 0.9698),
        (4.7797, 5.4097, 134.8725, 0.9967, 0.9181, 0.9151),
    ],
    (5, 500): [
        (4.1373, 21.1334, 28.5125, 0.9867, 0.9826, 0.9695),
        (13.7622, 1034.2636, 1070.6329, 0.3619, 0.3627, 0.2935),
    ],
}


def table3(runs: int = 50, seed: int = 0) -> pd.DataFrame:
    """Rerun the paper's Table 3, and put its published values beside the measured ones.

    Each run has 250 training rows and 250 test rows, which choose λ. The paper's "var(u) = 5"
    is taken as a standard deviation of 5, as its errors imply. `bias` is ‖mean(b) − β‖₂, which
    falls with more runs, so it compares with the paper only at 50. The published FSR values are
    not reproduced: ours runs until no step helps, and its errors are far smaller.

    Returns
    -------
    DataFrame
        Rows by `sd`, `p`, `fit` and `source` ("measured" or "published"); columns `bias`, `ete`,
        `ege`, `rsquared`, `rsquared_oos` and `gr2`.

    Examples
    --------
    >>> table3(runs=1).loc[(1, 200, "OLS")].index.tolist()
    ['measured', 'published']
    """
    rows = {}
    with working("gareg.simulate"):
        for (sd, p), published in _PUBLISHED.items():
            study = run(Design(p=p, sd=sd), runs, seed=seed)
            table = study.table().loc[_ROWS]
            for which, values in zip(FITS, published, strict=True):
                rows[sd, p, study.names[which], "measured"] = tuple(table[which])
                rows[sd, p, study.names[which], "published"] = values
    index = pd.MultiIndex.from_tuples(list(rows), names=["sd", "p", "fit", "source"])
    return pd.DataFrame(list(rows.values()), index, _ROWS).sort_index()
