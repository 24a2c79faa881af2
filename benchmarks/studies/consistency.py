"""How ‖b − β‖₂ and the excess risk of a cross-validated fit change with n and K."""

from study_tools import main, mean_se

from gareg.simulate import Design, excess_risk

TALL = [(n, 50) for n in (100, 400, 1600, 6400)]
WIDE = [(n, 2 * n) for n in (50, 100, 200, 400)]


def scores(penalty, n, p, runs):
    return excess_risk(Design(p=p), n, 10, runs, penalty=penalty).runs


def by_rows(scaled):
    for penalty, shapes in ("lasso", TALL), ("ridge", TALL), ("lasso", WIDE):
        for n, p in shapes:
            found = scores(penalty, n, p, scaled(30))
            cells = {"‖b − β‖₂": mean_se(found.distance), "excess risk": mean_se(found.excess_risk)}
            yield {"penalty": penalty, "n": n, "p": p, "runs": len(found), **cells}


def by_folds(scaled):
    for n, found in excess_risk(runs=scaled(30)).runs.excess_risk.groupby("n"):
        cells = {f"K = {k}": mean_se(values) for k, values in found.groupby("K")}
        yield {"n": n, "runs": scaled(30), **cells}


if __name__ == "__main__":
    main(__doc__, by_rows, by_folds)
