"""Learning a design from data. A frame in memory is the case of one partition."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from types import MappingProxyType
from typing import Any

import numpy as np
import pandas as pd

from gareg.errors import GaregError, warn
from gareg.formula.columns import Factor, check_size, codings
from gareg.formula.design import Encoding, response_values
from gareg.formula.evaluation import CompleteRows, Evaluator
from gareg.formula.frames import FrameColumns
from gareg.formula.levels import Seen, merge_levels, warn_of_spellings
from gareg.formula.matrix import DesignMatrix
from gareg.formula.parsing import Formula
from gareg.formula.role_columns import RoleLayout
from gareg.formula.saving import Specification
from gareg.formula.shifts import Shift, no_periods, table_of
from gareg.formula.structure import signature
from gareg.formula.summaries import Spread, Tally
from gareg.formula.syntax import MAX_COLUMNS
from gareg.formula.transforms import TRANSFORMS, State
from gareg.formula.tree import Expression, Node, origin
from gareg.formula.values import Coded, coded, date_error, quote, take
from gareg.support.arrays import Mask
from gareg.support.text import listing

RowPicker = Callable[[pd.DataFrame], Mask]


@dataclass(frozen=True, eq=False)
class _Survey:
    """What one scan found in one partition. `sample` is a row, to learn the widths of terms."""

    n: int
    offered: int
    lost: int
    gaps: Mapping[str, int]
    seen: dict[str, Seen] = field(default_factory=dict)
    summaries: dict[str, Any] = field(default_factory=dict)
    sample: dict[str, Any] = field(default_factory=dict)
    spreads: dict[Hashable, Spread | None] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class _Task:
    """One scan: the factors to look at, the transforms to summarize and the atoms to average."""

    formula: Formula
    states: Mapping[str, State]
    factors: Mapping[str, Expression]
    transforms: Sequence[Node]
    atoms: Mapping[Hashable, Node]
    first: bool

    def on_frame(
        self, required: Sequence[str], states_from: RowPicker | None, frame: pd.DataFrame
    ) -> _Survey:
        rows = CompleteRows(FrameColumns(frame), required, None)
        survey = self.on_rows(rows, None if states_from is None else states_from(frame))
        for text, summary in survey.summaries.items():
            if isinstance(summary, Tally):  # What leaves a partition must not grow with its rows.
                survey.summaries[text] = summary.pooled()
        return survey

    def on_rows(self, rows: CompleteRows, states_from: Mask | None) -> _Survey:
        survey = _Survey(rows.n, rows.offered, rows.lost, rows.gaps)
        if not rows.n:
            return survey
        formula = self.formula
        evaluator = Evaluator(rows.column, rows.n, self.states, probe=True)
        factors = dict(self.factors)
        if self.first and rows.others:
            bare = {key for term in formula.terms for key in term}
            for name in filter(bare.__contains__, rows.others):
                if not isinstance(rows.table.read(name), np.ndarray):
                    factors[name] = Expression.of_column(name, formula.names.get(name, name))
        if self.first and not (formula.labelled or formula.response.tree.transforms()):
            present = rows.table.headers.position
            if all(origin(name)[0] in present for name in formula.response.tree.columns()):
                response_values(formula.response, rows, evaluator)
        for key, expression in factors.items():
            value = rows.factor(expression, evaluator, expression.categorical)
            survey.seen[key] = _describe(expression, value, rows.offered)
        chosen = slice(None) if states_from is None else rows.kept(states_from)
        for node in self.transforms:
            survey.summaries[node.text] = evaluator.guarded(
                node.text, _summarize, node, evaluator, chosen
            )
        for meaning, atom in self.atoms.items():
            x = evaluator.guarded(atom.text, evaluator.value, atom)
            if isinstance(x, np.ndarray) and x.ndim == 1:
                survey.spreads[meaning] = None if x.dtype == bool else Spread.of(x.astype(float))
        for expression in (formula.response, *formula.expressions.values()) if self.first else ():
            if expression.tree.transforms():
                for name in expression.tree.columns():
                    survey.sample[name] = take(rows.column(name), [0])
        return survey


def _summarize(node: Node, evaluator: Evaluator, chosen: Any) -> Any:
    x = evaluator.operand(node)[chosen]
    # Gaps reach a statistic only where the formula fills them, as in x.fillna(x.mean()).
    x = x if node.varies or x.ndim > 1 else x[~np.isnan(x)]
    if not len(x):
        return None
    args, options = evaluator.settings(node)
    return TRANSFORMS[node.what].summarize(x, *args, **options)


def _state(node: Node, evaluator: Evaluator, surveys: Sequence[_Survey]) -> State:
    args, options = evaluator.settings(node)
    parts = [part for survey in surveys if (part := survey.summaries[node.text])]
    if not parts:
        raise ValueError("there is no complete row to learn it from")
    state = TRANSFORMS[node.what].learn(parts, *args, **options)
    state = {name: np.array(array, dtype=float) for name, array in state.items()}
    if not all(np.isfinite(array).all() for array in state.values()):
        raise ValueError("its constants are not finite")
    return state


def _describe(expression: Expression, value: Any, n: int) -> Seen:
    if isinstance(value, pd.Series):
        raise date_error(f"Column {expression.name!r}")
    if isinstance(value, np.ndarray) and value.dtype == bool and value.ndim == 1:
        value = coded(value, expression.name)
    if not isinstance(value, Coded):
        if not value.size:
            raise GaregError(f"The term {expression.name!r} has no columns. Remove it.")
        return Seen(width=value.size // len(value))
    if (count := len(value.levels)) > MAX_COLUMNS:
        check_size(count, n, lambda: (count, expression.name))
    return Seen(0, value.kind, value.levels, value.order)


def _by_column(gaps: Counter[str]) -> str:
    return listing((f"{name!r}: {count:,}" for name, count in gaps.most_common()), 10)


def _warn_of_gaps(surveys: Sequence[_Survey], others: Mapping[str, int], excluded: int) -> None:
    """Warn if gaps drop most rows. Those in `others` are among the `excluded` rows."""
    earlier = min(sum(others.values()), excluded)
    lost = earlier + sum(survey.lost for survey in surveys)
    total = earlier + sum(survey.offered for survey in surveys)
    if 2 * lost > total:
        gaps = sum((Counter(survey.gaps) for survey in surveys), +Counter(others))
        warn(
            f"Missing values drop {lost:,} of {total:,} rows ({_by_column(gaps)}). Leave the "
            "emptiest columns out, or fill them, as in x.fillna(0) + x.isna()."
        )


def _check_gaps(surveys: Sequence[_Survey], missing: str) -> None:
    n, lost = sum(s.n for s in surveys), sum(s.lost for s in surveys)
    if n and not (missing == "raise" and lost):
        return
    gaps = sum((Counter(survey.gaps) for survey in surveys), Counter[str]())
    offered = sum(survey.offered for survey in surveys)
    if not offered:
        raise GaregError("The data has no rows to fit. Check how it was read or filtered.")
    counts = _by_column(gaps)
    if not n and lost < offered:
        raise GaregError(
            f"None of the {offered:,} rows is complete and has all the periods that the lags and "
            "leads need. Check time= and panel=, or use fewer periods."
            + (f" Missing values per column: {counts}." if gaps else "")
        )
    if n:
        raise GaregError(
            f"{lost:,} of {offered:,} rows have missing values ({counts}). Fill them, or "
            "pass missing='drop'."
        )
    raise GaregError(
        f"None of the {offered:,} rows is complete. Missing values per column: {counts}. Leave "
        "the emptiest columns out of the formula, or fill them."
    )


class _Learner:
    """What the scans have shown, and what is still to find. `first` holds the first scan."""

    def __init__(
        self, formula: Formula, scan: Callable[[_Task], Sequence[_Survey]], missing: str
    ) -> None:
        self.formula, self.scan, self.missing = formula, scan, missing
        trees = [formula.response.tree, *(e.tree for e in formula.expressions.values())]
        # A transform has one state at all its lags, which is learned at the nearest.
        nodes = sorted(chain(*map(Node.transforms, trees)), key=lambda node: -abs(node.periods))
        self.unlearned = {node.text: node for node in nodes}
        self.unseen = dict(formula.expressions)
        if formula.labelled:
            self.unseen[formula.response_key] = formula.response
        self.unaveraged = [(key, atom) for key, own in formula.averaged.items() for atom in own]
        self.states: dict[str, State] = {}
        self.seen: dict[str, list[Seen]] = {}
        self.means: dict[Hashable, float | None] = {}
        self.first: Sequence[_Survey] = []
        while not self.first or self.unlearned or self.unseen or self.unaveraged:
            self._scan()

    def _ready(self, nodes: Iterable[Node]) -> bool:
        return all(node.text in self.states for node in nodes)

    def _scan(self) -> None:
        factors = {key: e for key, e in self.unseen.items() if self._ready(e.tree.transforms())}
        nodes = [node for node in self.unlearned.values() if self._ready(node.transforms()[1:])]
        atoms = {signature(a): a for _, a in self.unaveraged if self._ready(a.transforms())}
        task = _Task(self.formula, dict(self.states), factors, nodes, atoms, not self.first)
        surveys = self.scan(task)
        _check_gaps(surveys, self.missing)
        self.first = self.first or surveys
        surveys = [survey for survey in surveys if survey.n]
        for key in dict.fromkeys(key for survey in surveys for key in survey.seen):
            self.seen[key] = [survey.seen.get(key, Seen(width=1)) for survey in surveys]
            self.unseen.pop(key, None)
        for meaning in surveys[0].spreads:
            spreads = [spread for survey in surveys if (spread := survey.spreads.get(meaning))]
            self.means[meaning] = float(Spread.merge(spreads).mean) if spreads else None
        sample = next(survey.sample for survey in self.first if survey.n)
        evaluator = Evaluator(sample.__getitem__, 1, self.states)
        for node in nodes:
            self.states[node.text] = evaluator.guarded(node.text, _state, node, evaluator, surveys)
            del self.unlearned[node.text]
        self._describe_by_one_row(evaluator)
        # A basis or a true/false value is not centred, so its mean is not worth a scan.
        self.unaveraged = [
            (key, atom)
            for key, atom in self.unaveraged
            if signature(atom) not in atoms and all(p.width == 1 for p in self.seen.get(key, ()))
        ]

    def _describe_by_one_row(self, evaluator: Evaluator) -> None:
        """One row shows the width of a numeric term, so only levels or a probe need a scan."""
        for key, expression in list(self.unseen.items()):
            tree = expression.tree
            foreign = any(node.kind in ("own", "method") for node in tree.walk())
            if self._ready(tree.transforms()) and not (expression.categorical or foreign):
                value = evaluator.guarded(expression.name, evaluator.value, tree)
                if isinstance(value, np.ndarray):
                    self.seen[key] = [_describe(expression, value, 1)]
                    del self.unseen[key]

    def encoding(self) -> Encoding:
        formula, n = self.formula, sum(survey.n for survey in self.first)
        learned = {key: _factor(formula, key, parts, n) for key, parts in self.seen.items()}
        response = learned.pop(formula.response_key, None)
        recipe = Specification(
            formula.text,
            replace(formula.response, contrast=None, levels=None),
            formula.response_key,
            formula.intercept,
            formula.terms,
            learned,
            formula.names,
            formula.variables,
            self.states,
            _outcomes(response) if response and response.levels else (),
            formula.periods,
        )
        if formula.roles is None:
            design = Encoding.of(recipe, recipe.arrange(n))
        else:
            design = Encoding.of(*RoleLayout(formula, formula.roles, recipe).build(self.means, n))
        warn_of_spellings({factor.expression.name: factor.levels for factor in learned.values()})
        return design


def _outcomes(response: Factor) -> tuple[Any, ...]:
    """The two labels of a response, the reference first."""
    if (count := len(response.levels)) != 2:
        raise GaregError(
            f"The response {response.expression.name!r} needs two labels, but has {count:,} in "
            f"the complete rows: {quote(response.levels, 10)}. Check the rows, or write "
            f"I({response.expression.tree.text:.60} == label) with the label that counts as 1."
        )
    return response.levels[::-1] if response.codings[0].omitted else response.levels


def _factor(formula: Formula, key: str, parts: Sequence[Seen], n: int) -> Factor:
    expression = formula.response if key == formula.response_key else formula.expressions.get(key)
    dotted = expression is None and key not in formula.typed
    expression = expression or Expression.of_column(key, formula.names.get(key, key))
    if expression.offset and {part.width for part in parts} != {1}:
        raise GaregError(
            f"{expression.name!r:.80} must be one column of numbers. Convert it with "
            "pd.to_numeric, or multiply a true/false value by 1."
        )
    if all(part.width for part in parts):
        return Factor(expression, parts[0].width)
    levels = merge_levels(expression, parts, n, dotted)
    bare = replace(expression, contrast=None, levels=None)
    return Factor(bare, 1, tuple(levels), codings(expression, levels))


def complete_rows(
    formula: Formula,
    frame: pd.DataFrame,
    *,
    missing: str = "drop",
    rows: Mask | None = None,
    shift: Shift | None = None,
) -> Mask:
    """The rows that `learn` would use.

    Examples
    --------
    >>> from gareg.formula import parse
    >>> frame = pd.DataFrame({"y": [1, 2, 4], "x": [0, None, 2]})
    >>> complete_rows(parse("y ~ x", frame.columns, namespace={}), frame)
    array([ True, False,  True])
    """
    found = CompleteRows(table_of(frame, formula, shift), formula.required, rows)
    _check_gaps([_Survey(found.n, found.offered, found.lost, found.gaps)], missing)
    return found.complete


def learn(
    formula: Formula,
    frame: pd.DataFrame,
    *,
    missing: str = "drop",
    rows: Mask | None = None,
    states_from: Mask | None = None,
    other_gaps: Mapping[str, int] = MappingProxyType({}),
    shift: Shift | None = None,
) -> tuple[Encoding, DesignMatrix]:
    """Learn a design from the complete rows of a frame, and evaluate it on them.

    Parameters
    ----------
    formula, frame
        What `parse` gave, and the data.
    missing
        "drop" or "raise".
    rows
        The rows that may be used.
    states_from
        The rows from which knots, means and polynomials are learned. Levels come from all.
    other_gaps
        By column, the rows that `rows` excludes for a gap outside the formula. With the formula's
        gaps among `rows`, they count towards the warning that most rows are lost.
    shift
        ``shift(k)`` gives for each row the position of its unit's row k periods later, or -1.
        Shifted values come from the whole frame. A row that lacks a period is simply left out.

    Examples
    --------
    >>> from gareg.formula import parse
    >>> frame = pd.DataFrame({"y": [1, 2, 4], "x": [0, None, 2]})
    >>> design, encoded = learn(parse("y ~ center(x)", frame.columns, namespace={}), frame)
    >>> encoded.dense(slice(None))
    array([[-1.,  1.],
           [ 1.,  4.]])
    """
    found = CompleteRows(table_of(frame, formula, shift), formula.required, rows)
    learner = _Learner(formula, lambda task: [task.on_rows(found, states_from)], missing)
    _warn_of_gaps(learner.first, other_gaps, len(frame) - found.offered)
    design = learner.encoding()
    return design, design.encode_rows(found, True, extrapolation=states_from is None, probe=True)


def learn_parts(
    formula: Formula,
    scan: Callable[[Callable[[pd.DataFrame], Any]], Sequence[Any]],
    *,
    missing: str = "drop",
    required: Iterable[Any] = (),
    assume_complete: Iterable[Any] = (),
    states_from: RowPicker | None = None,
) -> tuple[Encoding, list[int]]:
    """Learn the design that `learn` would, from data in partitions.

    Parameters
    ----------
    formula, missing
        As for `learn`.
    scan
        Runs a picklable function on each partition, and returns the results in order.
    required
        Further columns in which a gap drops the row.
    assume_complete
        Columns outside ``formula.transformed`` to take as floats without gaps. The partitions
        need not have them.
    states_from
        Gives a partition's rows from which transforms may learn.

    Returns
    -------
    The design, and the number of complete rows in each partition.

    Examples
    --------
    >>> from gareg.formula import parse
    >>> parts = [pd.DataFrame({"y": [1, 2], "g": list(cells)}) for cells in ("ab", "ac")]
    >>> formula = parse("y ~ g", ["y", "g"], namespace={})
    >>> design, counts = learn_parts(formula, lambda task: [task(part) for part in parts])
    >>> design.columns, counts
    (('g[T.b]', 'g[T.c]'), [2, 2])
    """
    if formula.shifted:
        raise no_periods()
    assumed = set(map(str, assume_complete))
    names = dict.fromkeys([*formula.required, *map(str, required)])
    read = [name for name in names if name not in assumed]
    learner = _Learner(
        formula, lambda task: scan(partial(task.on_frame, read, states_from)), missing
    )
    _warn_of_gaps(learner.first, {}, 0)
    return learner.encoding(), [survey.n for survey in learner.first]
