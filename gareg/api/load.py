"""`load`: a saved fit, restored."""

from collections.abc import Callable, Mapping
from typing import Any

from gareg.errors import GaregError
from gareg.formula import Encoding
from gareg.results import storage
from gareg.results.assessment import Assessment
from gareg.results.codec import decode
from gareg.results.effect import EffectResults
from gareg.results.effect_records import EffectRecord
from gareg.results.fit import Results
from gareg.results.linear import Fitted
from gareg.results.records import AssessmentRecord, Record

_KINDS = {"fit": Record, "effect": EffectRecord, "assessment": AssessmentRecord}


def load(
    path: storage.PathLike, functions: Mapping[str, Callable[..., Any]] | None = None
) -> Results | EffectResults | Assessment:
    """Restore what a result's `save` wrote, without running code from it.

    Parameters
    ----------
    path : str or Path
    functions : dict, optional
        Your own functions that the formula calls, by the names it uses. They are never saved.

    Returns
    -------
    Results, EffectResults or Assessment
        The file holds no rows, so there are no fitted values or residuals: use `predict`.

    Examples
    --------
    >>> import gareg, pathlib, tempfile, statsmodels.api as sm
    >>> data = sm.datasets.stackloss.load_pandas().data
    >>> results = gareg.fit("STACKLOSS ~ .", data, cv=5)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     results.save(pathlib.Path(folder, "fit.json"))
    ...     loaded = gareg.load(pathlib.Path(folder, "fit.json"))
    >>> loaded.predict(data).equals(results.predict(data))
    True
    """
    functions = {} if functions is None else functions
    if not isinstance(functions, Mapping) or not all(map(callable, functions.values())):
        raise GaregError(
            f'functions must be a dict such as {{"f": f}} of functions, not {functions!r:.60}.'
        )
    content = storage.read(path)
    try:
        record, state = decode(content["record"], _KINDS[content["kind"]]), content["design"]
    except (LookupError, TypeError, ValueError, OverflowError) as error:
        raise storage.damaged(path, f"{error!r:.120}") from error
    if isinstance(record, EffectRecord):
        return EffectResults(record)
    if isinstance(record, AssessmentRecord):
        return Assessment(record)
    design = Encoding.from_json(state, functions)
    if record.model.names[record.slopes] != design.columns:
        raise storage.damaged(path, "its coefficients do not match its formula")
    return Results(Fitted(design, record))
