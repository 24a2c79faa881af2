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
    "l L": "lag(x, 1:4)",
    "f F": "lead(x, 1)",
    "d D": "diff(x)",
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
_STATA = re.compile(r"(i|c|ib\d+|(?:[LDFSldfs]\d{0,3}){1,3})\.(\w+)")


def advice(term: str, columns: Collection[str], namespace: Mapping[str, Any]) -> str | None:
    """How to spell a term that failed, if it holds another program's idiom."""
    tokens = [token for token in tokenize(term) if token[0] != "`" and not is_string(token)]
    for token, after in zip(tokens, [*tokens[1:], ""], strict=False):
        if after == "(" and token in CALLS and not callable(namespace.get(token)):
            return f"gareg has no {token}(). Write {CALLS[token]}."
        stata = _STATA.fullmatch(token)
        if not stata or token in columns or stata[1] in columns or stata[2] not in columns:
            continue
        if not hasattr(namespace.get(stata[1]), stata[2]):  # As in df.x, with a frame df.
            return f"{token} is Stata's spelling. Write {_from_stata(*stata.groups())}."
    text = "".join(tokens).replace("!=", "")
    signs = [sign for sign in _SIGNS if sign in text]
    return f"gareg has no {signs[0]}. Write {_SIGNS[signs[0]]}." if signs else None


def _from_stata(prefix: str, name: str) -> str:
    if prefix.startswith("ib"):
        return f"C({name}, Treatment({prefix[2:]}))"
    for letter, count in reversed(re.findall(r"([LDFS])(\d*)", prefix.upper())):
        if letter == "D":  # D2 differences twice, and S2 once over two periods.
            name = "diff(" * int(count or 1) + name + ")" * int(count or 1)
        else:
            function = {"L": "lag", "F": "lead", "S": "diff"}[letter]
            name = f"{function}({name}, {count})" if count else f"{function}({name})"
    return f"C({name})" if prefix == "i" else name
