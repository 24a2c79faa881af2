"""The user's text made safe to print, unless it is marked as LaTeX code."""

from __future__ import annotations

import re
import unicodedata

from gareg.errors import GaregError

_GREEK = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi mathit{o} pi rho "
    "varsigma sigma tau upsilon varphi chi psi omega"
)
_MATH = dict(zip(map(chr, range(ord("α"), ord("ω") + 1)), _GREEK.split(), strict=True))
_MATH |= {c.upper(): _MATH[c].removeprefix("var").title() for c in "γδθλξπσυφψω"}
_MATH |= {"ϖ": "varpi", "µ": "mu", "×": "times", "·": "cdot", "±": "pm", "≤": "leq", "≥": "geq"}
_MATH |= {"≠": "neq", "≈": "approx", "∞": "infty", "‖": "|", "→": "rightarrow"}
_WORDS = {"\\": "textbackslash", "~": "textasciitilde", "^": "textasciicircum", "<": "textless"}
_WORDS |= {">": "textgreater", "|": "textbar", "`": "textasciigrave", "…": "dots", "§": "S"}
_WORDS |= {"ß": "ss", "æ": "ae", "Æ": "AE", "œ": "oe", "Œ": "OE", "ø": "o", "Ø": "O", "ł": "l"}
_WORDS |= {"Ł": "L", "ı": "i", "£": "pounds", "€": "texteuro", "¥": "textyen", "°": "textdegree"}
_SYMBOLS = (
    {c: f"\\{c}" for c in "&%$#_{}"}
    | {c: f"$\\{name}$" for c, name in _MATH.items()}
    | {c: f"\\{name}{{}}" for c, name in _WORDS.items()}
    | {c: f"$^{n}$" for n, c in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")}
    | {c: f"$_{n}$" for n, c in enumerate("₀₁₂₃₄₅₆₇₈₉")}
    | {'"': r"\texttt{\char34}", "−": "$-$", "–": "--", "—": "---", "‘": "`", "’": "'"}
    | {"“": "``", "”": "''"}
)
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327",
        "`'^~=u.\"rHvdc",
        strict=True,
    )
)
_READABLE = {name: c for c, name in reversed(_MATH.items())} | {"epsilon": "ε", "phi": "φ"}
_STYLES = re.compile(r"\\(text[a-z]{0,2}|math[a-z]+|emph|boldsymbol|operatorname)(?={)")


class Latex(str):
    r"""A label or caption that `as_latex` writes as it stands. All other text is escaped.

    Plain text that is joined to it with ``+`` is still escaped.

    Parameters
    ----------
    code : str
        The LaTeX.
    text : str, optional
        What the other formats and the plots show; by default the code without its markup.

    Examples
    --------
    >>> label = Latex(r"$\beta_1$") + " in %"
    >>> print(label, label.code, sep=" | ")
    β_1 in % | $\beta_1$ in \%
    """

    code: str

    def __new__(cls, code: str, text: str | None = None) -> Latex:
        if not isinstance(code, str):
            raise GaregError(f'Latex takes text, such as r"$\\beta$", not {code!r:.60}.')
        label = super().__new__(cls, _readable(code) if text is None else text)
        label.code = code.code if isinstance(code, Latex) else code
        return label

    def __getnewargs__(self) -> tuple[str, str]:  # type: ignore[override]
        return self.code, f"{self:s}"

    def __str__(self) -> str:
        return self  # So that str() keeps the code.

    def __add__(self, other: str) -> Latex:
        return Latex(_joined(self.code, escape(other)), "".join((self, other)))

    def __radd__(self, other: str) -> Latex:
        return Latex(escape(other), other) + self


def _joined(code: str, more: str) -> str:
    """A command at the end of `code` must not swallow the letters or the space that follow."""
    return code + "{}" * bool(more and re.search(r"\\[a-zA-Z]+$", code)) + more


def _readable(code: str) -> str:
    def plain(found: re.Match[str]) -> str:
        command, sign = found.groups("")
        return _READABLE.get(command, command) or (" " if sign in tuple(",;:!\\") else sign)

    bare = _STYLES.sub("", code).replace("~", " ")
    return re.sub(r"\\([a-zA-Z]+)|\\(.)|[${}]", plain, bare)


def printable(text: str) -> str:
    """Spell out control characters, such as a line break in a column's name."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def escape(text: str) -> str:
    """`text` as pdflatex will print it. A character that its fonts lack shows as [U+4E2D]."""
    if isinstance(text, Latex):
        return text.code
    text = unicodedata.normalize("NFC", printable(text)).replace("--", "-\0-")
    return "".join(map(_character, text)).replace("\0", "{}")


def _character(c: str) -> str:
    if c in _SYMBOLS or c.isascii():
        return _SYMBOLS.get(c, c)
    letter, *marks = list(unicodedata.normalize("NFD", c))
    if not (letter.isascii() and letter.isalpha() and set(marks) <= _ACCENTS.keys()):
        return f"[U+{ord(c):04X}]"
    for mark in marks:
        letter = f"\\{_ACCENTS[mark]}{{{letter}}}"
    return letter
