"""From a formula and a frame to the columns of a design. Only this package imports patsy.

`parse` reads the text, `learn` finds levels and knots and gives an `Encoding`, and a design encodes
any frame as a `DesignMatrix`, which builds rows of the matrix on demand.
"""

from gareg.formula.absorbing import absorbed_sets, split_absorbed
from gareg.formula.constraints import linear_constraints
from gareg.formula.design import Encoding
from gareg.formula.frames import as_frame, column, column_names
from gareg.formula.learning import complete_rows, learn, learn_parts
from gareg.formula.levels import warn_of_spellings
from gareg.formula.matrix import DesignMatrix
from gareg.formula.parsing import Formula, caller_namespace, parse
from gareg.formula.restoring import restore_objects
from gareg.formula.role_columns import ColumnRoles
from gareg.formula.roles import Roles
from gareg.formula.shifts import Shift
from gareg.formula.values import labels, match, numbers

__all__ = [
    "ColumnRoles",
    "DesignMatrix",
    "Encoding",
    "Formula",
    "Roles",
    "Shift",
    "absorbed_sets",
    "as_frame",
    "caller_namespace",
    "column",
    "column_names",
    "complete_rows",
    "labels",
    "learn",
    "learn_parts",
    "linear_constraints",
    "match",
    "numbers",
    "parse",
    "restore_objects",
    "split_absorbed",
    "warn_of_spellings",
]
