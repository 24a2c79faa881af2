"""Write fepois.json. From tests/: python -m reference.make_fepois"""

import json
from pathlib import Path

import pyfixest
from likelihoods import gravity

THREE_WAY = "exporter^year + importer^year + exporter^importer"
CASES = {
    "one-way": {"absorb": "exporter^importer"},
    "two-way": {"absorb": "exporter^year + importer^year"},
    "weights and offset": {"absorb": "exporter^importer + year", "weights": "w", "offset": "o"},
    "three-way": {"absorb": THREE_WAY},
    "three-way with weights": {"absorb": THREE_WAY, "weights": "w"},
}

if __name__ == "__main__":
    for case in CASES.values():
        fit = pyfixest.fepois(
            f"y ~ x0 + x1 + x2 | {case['absorb']}",
            gravity(),
            weights=case.get("weights"),
            offset=case.get("offset"),
            iwls_tol=1e-12,
            iwls_maxiter=100,
            separation_check=["fe", "ir"],
            demeaner=pyfixest.MapDemeaner(fixef_tol=1e-11),
        )
        case |= {"coefs": fit.coef().tolist(), "nobs": len(fit.resid())}
    text = json.dumps({"pyfixest": pyfixest.__version__, "cases": CASES}, indent=1)
    Path(__file__).with_name("fepois.json").write_text(text + "\n")
