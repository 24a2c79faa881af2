"""The tables of errors, bounds and distances."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import attrgetter

from gareg.generalization.bounds import Terms, bounds, cautions
from gareg.generalization.distance import Distance, distances
from gareg.generalization.tails import Bounded, Gaussian, Heavy, Tail, Variance
from gareg.report.tables import BLANK, Cell, Remark, Row, Sheet, Table, percent
from gareg.results.records import Discrimination, Errors, Record, Sizes
from gareg.support.text import counted

ERRORS = {"ete": "Training error (eTE)", "ege": "Held-out error (eGE)"}
SHARES = {"rsquared": "R² in sample", "rsquared_oos": "R² held out", "gr2": "GR²"}
_DISTANCES = {
    "new_predictions": "Predictions, {new}",
    "coefficients": "Coefficients (L2)",
    "predictions": "Held-out predictions",
    "coefficients_by_split": "Coefficients, by split",
}
_TERMS = {
    "gap": "from the gap between errors",
    "endogeneity": "from chance correlation with the residuals",
    "tail": "from unlucky new rows",
}
_READING = "GR² is high if a model fits both old and new rows; choose a model by eGE"
_HINDSIGHT = (
    "This R², and so GR², compares with the mean of the forecast periods, which nobody knew at "
    "the time. The historical mean is that of each forecast's own training rows."
)


def worse_than_mean(names: Sequence[str]) -> str:
    return (
        f"Held-out R² is negative for {' and '.join(names)}: the mean of the held-out rows "
        "predicts them better, and GR² then cannot rank models."
    )


def errors_table(
    models: Sequence[Errors],
    sheet: Sheet,
    loss: str,
    historical: Sequence[float] = (),
    events: Sequence[Discrimination] = (),
    difference: Sequence[Row] = (),
    more: Sequence[Row] = (),
) -> Table:
    """eTE, eGE and the R², of which that against the `historical` mean leads if there is one."""

    def row(label: str, cell: Callable[[float], Cell], values: Iterable[float]) -> Row:
        return Row(label, tuple(map(cell, values))[: len(models)])

    def rows_of(labels: Mapping[str, str], cell: Callable[[float], Cell]) -> list[Row]:
        return [row(labels[key], cell, map(attrgetter(key), models)) for key in labels]

    rows = rows_of(ERRORS, sheet.number)
    if loss == "squared error":
        rows.append(row("Root of eGE (RMSE)", sheet.number, (math.sqrt(m.ege) for m in models)))
    rows += difference
    labels = SHARES | {"gr2": "GR² (their product)"}
    if historical:
        rows.insert(0, row("R² against the historical mean", sheet.fixed, historical))
        labels["rsquared_oos"] += f" {sheet.note(_HINDSIGHT)}"
    elif poor := [model.name for model in models if round(model.rsquared_oos, sheet.digits) < 0]:
        labels["rsquared_oos"] += f" {sheet.note(worse_than_mean(poor))}"
    rows += rows_of(labels, sheet.fixed)
    if events:
        rows.append(row("AUC held out", sheet.fixed, (each.auc for each in events)))
        rows.append(row("Brier score held out", sheet.number, (each.brier for each in events)))
    title = "Generalization" if loss == "squared error" else f"Generalization, by {loss}"
    return Table(title, tuple(model.name for model in models), (*rows, *more), (Remark(_READING),))


def bound_labels(sizes: Sizes) -> dict[str, str]:
    """What each of the bounds that this kind of split has is called."""
    labels = {
        "heldout": "From held-out errors",
        "vc": "VC-type, from training error",
        "vc_cv": f"VC-type, for the {sizes.averaged} error itself",
        "population": "VC-type, for the population error",
    }
    if not sizes.averaged:
        del labels["vc_cv"]
    return labels


def new_units(sizes: Sizes, n_new: float | None) -> str:
    if n_new == math.inf:
        return "the expected error"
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


def distance_table(record: Record, terms: Terms, n_new: float | None, sheet: Sheet) -> Table:
    """From the baseline to the penalized fit, as `Results.distance` gives it."""
    found = distances(record, Terms(terms.level, Variance(), terms.as_published), n_new)
    reasons, rows = _reasons(record, terms, found), []
    for key, each in found.items():
        label = _DISTANCES[key].format(new=new_units(record.sizes, n_new))
        bound = _bound(each.bound, reasons[key] and f"{reasons[key]}.", sheet)
        rows.append(Row(label, (sheet.number(each.observed), bound)))
        if key == "predictions" and not each.reason:
            for part, words in _TERMS.items():
                rows.append(Row(f"  {words}", (BLANK, sheet.number(getattr(each, part)))))
    title = f"Distance, {record.baseline.name} to {record.model.name}"
    title += ", as published" if terms.as_published else ""
    footer = (Remark("standardized; predictions by their mean squared difference"),)
    return Table(title, ("observed", "bound"), tuple(rows), footer)


def _reasons(record: Record, terms: Terms, found: Mapping[str, Distance]) -> dict[str, str]:
    """Why each distance has no bound, in the words of the table of bounds where they agree."""
    reasons = {key: each.reason for key, each in found.items()}
    whole = bounds(record.baseline, record.sizes, terms)["vc"].reason
    if reasons["predictions"] and whole and record.gaps.by_split:
        reasons["predictions"] = _no_bound(record.baseline.name, whole).removesuffix(".")
    if own := reasons["coefficients_by_split"]:
        reasons["coefficients_by_split"] = reasons["predictions"] or f"No bound by split: {own}"
    return reasons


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
    return f"Report the held-out bound. The VC-type ones, by Xu, Hong and Fisher, assume {assumed}."


def _as_published(sizes: Sizes, level: float) -> str:
    folds = f", or ϖ(1 − 1/K) = {level * (1 - 1 / sizes.splits):.4g} for folds"
    return (
        "Xu, Hong and Fisher's formulas as printed, which can cover less than stated. The level "
        f"is their ϖ, so the paper's own probability is ϖ(1 − 1/n_t) = "
        f"{level * (1 - 1 / sizes.train):.4g}{folds if sizes.averaged else ''}."
    )
