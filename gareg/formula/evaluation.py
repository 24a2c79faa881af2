"""Evaluating expressions on the complete rows of a frame."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gareg.errors import GaregError, warn
from gareg.formula import functions
from gareg.formula.columns import check_size
from gareg.formula.expressions import ROW_WISE
from gareg.formula.frames import ColumnRun, FrameColumns
from gareg.formula.syntax import MAX_COLUMNS
from gareg.formula.transforms import TRANSFORMS, State
from gareg.formula.tree import Expression, Node, origin, spelt
from gareg.formula.values import Coded, coded, gaps, numeric, take
from gareg.support.arrays import Floats, Ints, Mask
from gareg.support.text import counted


def _subject(node: Node) -> str:
    return f"Column {node.text!r}" if node.kind == "column" else f"{node.text!r:.80}"


def check_defined(value: Any, name: str) -> None:
    """Refuse a term that has no finite value in rows whose columns are complete."""
    if isinstance(value, np.ndarray):
        finite = np.isfinite(value)
        count = 0 if finite.all() else len(value) - finite.reshape(len(value), -1).all(axis=1).sum()
    else:
        count = gaps(value).sum()
    _refuse_undefined(count, name)


def _refuse_undefined(count: int, name: str) -> None:
    if count:
        raise GaregError(
            f"The term {name!r:.80} is infinite or undefined in {counted(count, 'rows')}, as "
            "after a log of zero or of a negative number, or a division by zero. Leave those rows "
            "out of the data, or use a function that is defined there, such as log1p or arcsinh."
        )


@dataclass(frozen=True, eq=False)
class Evaluator:
    """Computes trees from columns of `n` rows and learned states.

    With `probe`, it also tests that foreign functions work row by row. With `extrapolation`, it
    warns of a B-spline outside its boundary.
    """

    column: Callable[[str], Any]
    n: int
    states: Mapping[str, State]
    probe: bool = False
    extrapolation: bool = False

    def guarded(self, name: str, step: Callable[..., Any], *args: Any) -> Any:
        """Run one step for a term, and name the term in whatever goes wrong."""
        try:
            with np.errstate(all="ignore"):
                return step(*args)
        except (GaregError, Warning):
            raise
        except Exception as error:
            cause = str(error)[:300].rstrip(".") or type(error).__name__
            raise GaregError(
                f"Cannot compute the term {name!r:.80}: {cause}. Correct the term, or compute it "
                "as a column of the data first."
            ) from error

    def settings(self, node: Node) -> tuple[list[Any], dict[str, Any]]:
        """A transform's arguments after its column."""
        options = {key: self.value(option) for key, option in node.options.items()}
        return [self.value(arg) for arg in node.args[1:]], options

    def operand(self, node: Node) -> Floats:
        """A transform's column."""
        x = numeric(self.value(node.args[0]), _subject(node.args[0]))
        if node.args[0].kind != "column" or node.varies:
            check_defined(x, node.args[0].text)
        return x

    def value(self, node: Node) -> Any:
        """The value of a tree."""
        if node.kind == "constant":
            return node.what
        if node.kind == "column":
            return self.column(node.what)
        if node.kind == "transform":
            return self._transform(node)
        args = [self.value(arg) for arg in node.args]
        options = {key: self.value(option) for key, option in node.options.items()}
        if node.kind == "list":
            return args
        names = [_subject(arg) for arg in node.args]
        if node.kind in ("operator", "function") and node.varies:
            for arg, value in zip(node.args, args, strict=True):
                if not arg.varies and np.ndim(value):
                    raise TypeError(f"{arg.text} must be one number, not several")
        if node.kind == "operator":
            result = functions.operate(node.what, args[:2], names[:2])
            for value, name in zip(args[2:], names[2:], strict=True):
                left = functions.settle(result, names[0]) if np.ndim(result) else result
                result = functions.operate(node.what, [left, value], [names[0], name])
        elif node.kind == "function":
            result = functions.call(node.what, args, names, options)
        elif node.kind == "pick":
            result = args[0].reshape(self.n, -1)[:, node.what]
        else:
            result = self._foreign(node, args, options)
        if not node.varies:
            return result[()] if isinstance(result, np.ndarray) else result
        result = functions.settle(result, _subject(node))
        if isinstance(result, np.ndarray) and result.dtype == bool:
            self._check_tested(node, args)
        return result

    def _check_tested(self, node: Node, args: list[Any]) -> None:
        """Refuse a test such as log(x) > 0 where it would turn an undefined value into False."""
        for arg, value in zip(node.args, args, strict=True):
            computed = arg.varies and arg.kind != "column" and isinstance(value, np.ndarray)
            if computed and (node.kind == "own" or node.what not in functions.GAP_READERS):
                undefined = np.isnan(value).reshape(self.n, -1).any(axis=1)
                for name in arg.columns() if undefined.any() else ():
                    undefined &= ~gaps(self.column(name))
                _refuse_undefined(undefined.sum(), arg.text)

    def _transform(self, node: Node) -> Any:
        state = self.states[node.text]
        if not node.varies:
            return state["value"][()]
        x = self.operand(node)
        if self.extrapolation and node.what == "bs":
            low, high = state["breaks"][0], state["breaks"][-1]
            if beyond := int(np.count_nonzero((x < low) | (x > high))):
                warn(
                    f"{node.text} is extrapolated in {counted(beyond, 'rows')} outside its range, "
                    f"{low:g} to {high:g}, where a polynomial can swing widely. ns() extends as "
                    "a straight line."
                )
        result = TRANSFORMS[node.what].apply(state, x)
        return result[:, 0] if result.shape[1:] == (1,) else result

    def _foreign(self, node: Node, args: list[Any], options: dict[str, Any]) -> Any:
        """Call pandas or the user's function, with Series."""
        function = functions.METHODS[node.what] if node.kind == "method" else node.what

        def pass_on(child: Node, value: Any, rows: Any) -> Any:
            if child.kind == "list":
                return [pass_on(*pair, rows) for pair in zip(child.args, value, strict=True)]
            return functions.as_series(take(value, rows)) if child.varies else value

        def on(rows: Any) -> Any:
            result = function(
                *(pass_on(*pair, rows) for pair in zip(node.args, args, strict=True)),
                **{key: pass_on(node.options[key], v, rows) for key, v in options.items()},
            )
            return functions.settle(result, _subject(node)) if node.varies else result

        result = on(slice(None))
        if not node.varies:
            return result
        one_each = not isinstance(result, np.ndarray) or result.ndim in (1, 2)
        if not one_each or len(result) != self.n or (self.probe and not _row_wise(on, result)):
            raise GaregError(f"{node.text!r:.80} does not work row by row. {ROW_WISE}")
        return result


def _row_wise(function: Callable[[Ints], Any], whole: Any) -> bool:
    """Whether a function gives the same values for some rows as it gave them among all."""
    n = len(whole)
    ranks = whole.codes if isinstance(whole, Coded) else np.asarray(whole).reshape(n, -1)[:, 0]
    singles = {0, n // 2, n - 1, int(ranks.argmin()), int(ranks.argmax())}
    shuffled = np.random.default_rng(0).choice(n, min(n // 2 + 1, 10_000), replace=False)
    for rows in [shuffled, np.arange(n - 1, -1, -1)[:10_000], *np.array([*singles])[:, None]]:
        try:
            found, expected = function(rows), take(whole, rows)
            if isinstance(found, np.ndarray) and isinstance(expected, np.ndarray):
                # Vectorized and scalar kernels may round differently.
                scale = np.abs(np.nan_to_num(expected * 1.0, posinf=0, neginf=0)).max()
                same = found.shape == expected.shape and np.allclose(
                    found, expected, rtol=1e-12, atol=1e-14 * scale, equal_nan=True
                )
            else:
                labels = coded(expected, "")
                same = np.array_equal(coded(found, "").among(labels.levels), labels.codes)
        except Exception:
            return False
        if not same:
            return False
    return True


def _labels(cells: Any, name: str) -> Coded:
    """Code numbers or dates, unless there are too many to be worth making labels of."""
    if len(cells) > MAX_COLUMNS and (count := len(pd.unique(cells))) > MAX_COLUMNS:
        check_size(count, len(cells), lambda: (count, name))
    return coded(cells, repr(name))


def _not_finite(runs: Sequence[ColumnRun], n: int) -> list[tuple[int, Floats]]:
    """The columns that may have a gap or an infinite cell, with their places."""
    found, ones = [], np.ones(n)
    # A sum is finite only if every cell is, so clean columns cost one pass and no memory.
    with np.errstate(all="ignore"):
        for run in runs:
            if run.values.dtype.kind == "f":
                # For doubles, BLAS sums several times faster than numpy does.
                sums = run.values @ ones if run.values.itemsize == 8 else run.values.sum(axis=1)
                found += [(run.start + i, run.values[i]) for i in (~np.isfinite(sums)).nonzero()[0]]
    return found


class CompleteRows:
    """The rows of a frame that have no gap in the `required` columns.

    `gaps` counts, per column, the allowed rows that it loses, and `lost` those that any does. A
    period that does not exist is no gap. `others` lists the required columns that are not stored
    as numpy numbers.
    """

    def __init__(self, table: FrameColumns, required: Sequence[str], allowed: Mask | None) -> None:
        self.table = table
        required, reachable = table.reachable(required)
        self.complete = np.ones(table.n, bool) if allowed is None else np.array(allowed, bool)
        self.offered = int(np.count_nonzero(self.complete))
        runs, others = self.table.runs(required, np.arange(len(required)))
        self.others = [required[i] for i in others]
        suspects = {name: table.read(name) for name in self.others}
        stored = {required[at]: values for at, values in _not_finite(runs, table.n)}
        self.gaps: dict[str, int] = {}
        for name in suspects | stored:
            missing = np.isnan(stored[name]) if name in stored else table.gaps(name)
            if count := int(np.count_nonzero(missing if allowed is None else missing & allowed)):
                label = origin(name)[0]
                self.gaps[label] = max(count, self.gaps.get(label, 0))
                self.complete &= ~missing
        self.lost = self.offered - int(np.count_nonzero(self.complete))
        self.complete &= reachable
        self.n = int(np.count_nonzero(self.complete))
        self.index = None if self.n == table.n else self.complete.nonzero()[0]
        self._values: dict[Node, Any] = {}
        for name, value in (suspects | stored).items():
            if isinstance(value, np.ndarray) and (
                count := int(np.count_nonzero(np.isinf(value) & self.complete))
            ):
                raise GaregError(
                    f"Column {spelt(name)!r} is infinite in {counted(count, 'rows')}. To drop "
                    "those rows, make them gaps with data.replace([np.inf, -np.inf], np.nan)."
                )

    def kept(self, value: Any) -> Any:
        """A whole column's complete rows."""
        if self.index is not None:
            return take(value, self.index)
        return value.reset_index(drop=True) if isinstance(value, pd.Series) else value

    def column(self, name: str) -> Any:
        """A column as expressions see it."""
        value = self.kept(self.table.read(name))
        if isinstance(value, Coded):
            return functions.settle(value, spelt(name))
        cells = self.table.cells(name)
        return functions.exact(value, self.kept(cells)) if cells.dtype.kind in "iuO" else value

    def _holds_numbers(self, name: str) -> bool:
        return self.table.cells(name).dtype.kind in "iuO" and isinstance(
            self.table.read(name), np.ndarray
        )

    def factor(self, expression: Expression, evaluator: Evaluator, as_labels: bool) -> Any:
        """A factor's values, computed once however often they are asked for."""
        tree = expression.tree
        if tree not in self._values:
            if as_labels and tree.kind == "column" and self._holds_numbers(tree.what):
                # Coded as they are stored, since floats would merge large IDs.
                value = _labels(self.kept(self.table.cells(tree.what)), expression.name)
            else:
                value = evaluator.guarded(expression.name, evaluator.value, tree)
                if isinstance(value, list):
                    raise GaregError(
                        f"The term {expression.name!r:.80} is a list. Join terms by +."
                    )
                if tree.kind != "column":
                    check_defined(value, expression.name)
            self._values[tree] = value
        if as_labels and not isinstance(value := self._values[tree], Coded):
            if value.ndim > 1:
                raise GaregError(f"{expression.name!r:.80} has several columns. C() takes one.")
            self._values[tree] = _labels(value, expression.name)
        return self._values[tree]
