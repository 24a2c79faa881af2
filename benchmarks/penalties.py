"""Other penalties beside the lasso and beside their peers: python benchmarks/penalties.py"""

from functools import partial

import peers
from measure import heading, row, seconds
from workloads import WORKLOADS, autoregressive

import gareg

PENALTIES = {
    **{name: name for name in ("l2", "elastic_net", "group", "sqrt", "adaptive", "post_l1", "l0")},
    "ConstrainedLasso()": gareg.ConstrainedLasso(),
    "Bridge(1.5)": gareg.Bridge(1.5),
    "Bridge(0.5)": gareg.Bridge(0.5),
}
RIVALS = [
    ("elastic_net", ["glmnet-net"], ["paper200", "wages"]),
    ("group", ["adelie-group"], ["paper200", "wages"]),
    ("l2", ["glmnet-ridge", "RidgeCV"], ["square", "tall", "wide"]),
]


def timed(workload, penalty, **options):
    call = partial(gareg.fit, *workload, penalty, **options)
    call()
    return seconds(call, 2.0)


def beside_the_lasso():
    heading("Penalty", "paper200, s", "× lasso", "wages, s", "× lasso")
    workloads = WORKLOADS["paper200"](), WORKLOADS["wages"]()
    for name, penalty in PENALTIES.items():
        times = [(timed(each, penalty)[0], timed(each, "l1")[0]) for each in workloads]
        row(f"`{name}`", *(cell for own, lasso in times for cell in (own, f"{own / lasso:.1f}")))


def beside_peers():
    heading("Penalty", "Workload", "gareg, s", "Fastest peer", "s", "Ratio")
    for penalty, names, workloads in RIVALS:
        for name in workloads:
            workload = WORKLOADS[name]()
            time, results = timed(workload, penalty)
            x, y, _ = peers.matrix(results, workload[1])
            groups = sorted(columns.start for columns in results.design.terms.values() if columns)
            found = peers.run(names, x, y, results.folds, groups)
            best, peer = min((run["seconds"], peer) for peer, run in found.items() if run)
            row(f"`{penalty}`", name, time, peer.split("-")[0], best, f"**{best / time:.1f}×**")


def leave_one_out():
    heading("Penalty", "Rows × columns", "10-fold, s", "Leave-one-out, s", "× 10-fold")
    for p in 20, 100:
        workload = autoregressive(10_000, p)
        for penalty in "ols", "l2":
            ten, every = timed(workload, penalty)[0], timed(workload, penalty, cv="loo")[0]
            row(f"`{penalty}`", f"10,000 × {p}", ten, every, f"{every / ten:.1f}")


if __name__ == "__main__":
    gareg.show_progress(False)
    for table in beside_the_lasso, leave_one_out, beside_peers:
        table()
        print()
