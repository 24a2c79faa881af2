"""The arithmetic of leaving one row out of a linear smoother."""

from gareg.solvers.compiled import lean_kernel
from gareg.support.arrays import Floats


@lean_kernel
def left_out(
    y: Floats, fitted: Floats, leverages: Floats, pull: Floats, lift: Floats, squares: Floats
) -> None:
    """Turn `fitted` into left-out residuals, one column per smoother, and write their `squares`."""
    for i in range(len(y)):
        for j in range(fitted.shape[1]):
            room = max(1.0 - pull[i] * leverages[i, j], 1e-9)
            fitted[i, j] = (y[i] - fitted[i, j]) * lift[i] / room
        for j in range(squares.shape[1]):
            squares[i, j] = fitted[i, j] * fitted[i, j]
