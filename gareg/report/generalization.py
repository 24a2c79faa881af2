"""The tables of errors, bounds and distances."""

import math
from collections.abc import Sequence

from gareg.generalization.bounds import Terms, bounds, cautions
from gareg.generalization.distance import distance_frame
from gareg.generalization.tails import Bounded, Gaussian, Heavy, Tail, Variance
from gareg.report.tables import BLANK, Cell, Remark, Row, Sheet, Table, counted, percent
from gareg.results.records import Errors, Record, Sizes

ERRORS = {"ete": "Training error (eTE)", "ege": "Held-out error (eGE)"}
SHARES = {"rsquared": "R² in sample", "rsquared_oos": "R² held out", "gr2": "GR²"}
_DISTANCES = {
    "coefficients": "Coefficients (L2)",
    "predictions": "Held-out predictions",
    "coefficients_by_split": "Coefficients, by split",
}


def worse_than_mean(names: Sequence[str]) -> str:
    return (
        f"Held-out R² is negative for {' and '.join(names)}: the mean of the held-out rows "
        "predicts them better, and GR² then cannot rank models."
    )


def errors_table(models: Sequence[Errors], sheet: Sheet, more: Sequence[Row] = ()) -> Table:
    """eTE, eGE and the three R², followed by the rows in `more`."""
    labels = ERRORS | SHARES | {"gr2": "GR² (their product)"}
    if poor := [model.name for model in models if model.rsquared_oos < 0.0]:
        labels["rsquared_oos"] += f" {sheet.note(worse_than_mean(poor))}"
    rows = []
    for key, label in labels.items():
        cell = sheet.number if key in ERRORS else sheet.fixed
        rows.append(Row(label, tuple(cell(getattr(model, key)) for model in models)))
    return Table("Generalization", tuple(model.name for model in models), (*rows, *more))


def bound_labels(sizes: Sizes) -> dict[str, str]:
    """What each of the bounds that this kind of split has is called."""
    labels = {
        "heldout": "From held-out errors (approximate)",
        "vc": "VC-type, from training error",
        "vc_cv": f"VC-type, for the {'CV' if sizes.kind == 'folds' else 'rolling'} error itself",
        "population": "VC-type, for the population error",
    }
    if sizes.kind == "validation":
        del labels["vc_cv"]
    return labels


def new_units(sizes: Sizes, n_new: float | None) -> str:
    return counted(sizes.new if n_new is None else n_new, f"new {sizes.unit}")


def bounds_table(
    models: Sequence[Errors], sizes: Sizes, terms: Terms, n_new: float | None, sheet: Sheet
) -> Table:
    """Every bound of every model, with the notes on when they hold."""
    found = [bounds(model, sizes, terms, n_new) for model in models]
    labels = bound_labels(sizes)
    said = cautions(models[0], sizes)
    # The baseline's cautions mostly repeat the fit's, with other figures.
    if len(theirs := cautions(models[-1], sizes)) > len(said):
        said += [f"{models[-1].name}: {caution}" for caution in theirs if caution not in said]
    labels["heldout"] = " ".join([labels["heldout"], *map(sheet.note, said)])
    if terms.as_published:
        mark = sheet.note(_as_published(sizes, terms.level))
        labels = {k: v.replace("VC-type", f"As published {mark}") for k, v in labels.items()}
    if any(not each["vc"].reason for each in found):
        labels["vc"] += f" {sheet.note(_assumptions(terms.tail))}"
    rows = []
    for key, label in labels.items():
        cells = []
        for model, each in zip(models, found, strict=True):
            # The folds are smaller still, so the reason for the whole sample serves them too.
            reason = each[key].reason and (each["vc"].reason or each[key].reason)
            cells.append(_bound(each[key].value, reason and _no_bound(model.name, reason), sheet))
        rows.append(Row(label, tuple(cells)))
    title = f"{percent(terms.level)} upper bounds on eGE, {new_units(sizes, n_new)}"
    return Table(title, tuple(model.name for model in models), tuple(rows))


def distance_table(record: Record, terms: Terms, sheet: Sheet) -> Table:
    """From the baseline to the penalized fit, as `Results.distance` gives it."""
    frame = distance_frame(record, Terms(terms.level, Variance(), terms.as_published))
    parts = frame[["observed", "bound", "gap", "endogeneity", "tail"]].to_numpy().tolist()
    whole = bounds(record.baseline, record.sizes, terms)["vc"].reason
    rows = []
    for (key, label), (observed, bound, *pieces) in zip(_DISTANCES.items(), parts, strict=True):
        if reason := frame.attrs["reasons"].get(key, ""):
            lacking = math.isinf(frame.at["predictions", "bound"])
            reason = f"{reason}." if lacking else f"No bound by split: {reason}."
            if lacking and whole:
                reason = _no_bound(record.baseline.name, whole)
        cells = [sheet.number(observed), _bound(bound, reason, sheet)]
        cells += [sheet.number(piece) if math.isfinite(piece) else BLANK for piece in pieces]
        rows.append(Row(label, tuple(cells)))
    fits = f"{record.baseline.name} to {record.model.name}"
    footer = (Remark(f"{fits}, standardized; gap + endog. + tail = bound"),)
    title = "Distance, as published" if terms.as_published else "Distance"
    return Table(title, ("observed", "bound", "gap", "endog.", "tail"), tuple(rows), footer)


def _bound(value: float, reason: str, sheet: Sheet) -> Cell:
    return sheet.absent(reason) if reason else sheet.number(value)


def _no_bound(name: str, reason: str) -> str:
    return f"{name} has no VC-type bound, with {reason}."


def _assumptions(tail: Tail) -> str:
    match tail:
        case Gaussian():
            assumed = "Gaussian residuals"
        case Bounded():
            assumed = f"that no loss exceeds {tail.B:g}"
        case Heavy():
            assumed = f"light tails in training, and new losses with moments of order {tail.nu:g}"
        case _:
            assumed = "light tails"
    return f"VC-type bounds are a guide, not a guarantee. They assume {assumed}."


def _as_published(sizes: Sizes, level: float) -> str:
    folds = f", or ϖ(1 − 1/K) = {level * (1 - 1 / sizes.splits):.4g} for folds"
    return (
        "Xu, Hong and Fisher's formulas as printed, which can cover less than stated. The level "
        f"is their ϖ, so the paper's own probability is ϖ(1 − 1/n_t) = "
        f"{level * (1 - 1 / sizes.train):.4g}{folds * (sizes.kind != 'validation')}."
    )
