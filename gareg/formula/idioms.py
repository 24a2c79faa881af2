"""gareg's spelling of what users of R, fixest and Stata type."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from gareg.formula.tokens import is_string, tokenize

_CALLS = {
    "relevel": "C(g, Treatment('b')), where 'b' is the reference level",
    "interaction": "C(a):C(b)",
    "ordered as.ordered": "C(k) for dummies, or C(k, Poly) for polynomial contrasts",
    "as.numeric as.double": "x.astype(float)",
    "as.integer": "x.astype(int)",
    "as.character": "C(x)",
    "as.logical": "I(x != 0)",
    "cut": "pd.cut(x, [0, 10, 20]), with your own edges",
    "s": "bs(x, 5) or ns(x, 4)",
    "i": "C(f) for i(f), and C(f, Treatment(2003)):x for i(f, x, ref=2003)",
}
CALLS = {name: ours for names, ours in _CALLS.items() for name in names.split()}
_SIGNS = {
    "%in%": "x.isin([1, 2])",
    "%/%": "I(a // b)",
    "%%": "I(a % b)",
    "&&": "I((a > 0) & (b > 0))",
    "||": "I((a > 0) | (b > 0))",
    "!": "I(~(a > 0))",
}
_STATA = re.compile(r"(i|c|ib\d+|[LDFldf]\d*)\.(\w+)")


def advice(term: str, columns: Collection[str], namespace: Mapping[str, Any]) -> str | None:
    """How to spell a term that failed, if it holds another program's idiom."""
    tokens = [token for token in tokenize(term) if token[0] != "`" and not is_string(token)]
    for token, after in zip(tokens, [*tokens[1:], ""], strict=False):
        if after == "(" and token in CALLS and not callable(namespace.get(token)):
            return f"gareg has no {token}(). Write {CALLS[token]}."
        stata = _STATA.fullmatch(token)
        if stata and stata[2] in columns and token not in columns and stata[1] not in columns:
            return f"{token} is Stata's spelling. Write {_from_stata(*stata.groups())}."
    text = "".join(tokens).replace("!=", "")
    signs = [sign for sign in _SIGNS if sign in text]
    return f"gareg has no {signs[0]}. Write {_SIGNS[signs[0]]}." if signs else None


def _from_stata(prefix: str, name: str) -> str:
    if prefix.startswith("ib"):
        return f"C({name}, Treatment({prefix[2:]}))"
    return {"i": f"C({name})", "c": name}.get(prefix, "it as a column of the data first")
