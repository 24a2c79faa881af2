"""Write applied.json. From tests/: python -m reference.make_applied"""

import json
from pathlib import Path

import pyfixest
from reference.applied_cases import SPECIFICATIONS, peer_frame

if __name__ == "__main__":
    figures = {}
    for name, case in SPECIFICATIONS.items():
        clusters = case.options.get("cluster", case.options.get("panel"))
        clusters = " + ".join([clusters] if isinstance(clusters, str) else clusters)
        fit = pyfixest.feols(
            case.fixest,
            peer_frame(case),
            vcov={"CRV1": clusters},
            weights=case.options.get("weights"),
            demeaner=pyfixest.MapDemeaner(fixef_tol=1e-11),
        )
        table = fit.tidy().filter(regex=case.effects, axis=0)
        figures[name] = {"nobs": int(fit._N), "rows": table.iloc[:, [0, 1, 3]].values.tolist()}
    text = json.dumps({"pyfixest": pyfixest.__version__, "figures": figures}, indent=1)
    Path(__file__).with_name("applied.json").write_text(text + "\n")
