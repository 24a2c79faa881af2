"""The tokens of a formula, and their spelling as a name or as Python."""

import ast
import keyword
import re
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

import patsy

_LETTER = r"[^\s\x00-\x2f\x3a-\x40\x5b-\x5e\x60\x7b-\x7f]"
_STRING = r"""[rb]?(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
_NUMBER = r"(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
TOKEN = re.compile(
    rf"{_STRING}|`[^`]*`|(?>{_NUMBER})(?!{_LETTER})|{_LETTER}+(?:\.{_LETTER}+)*"
    r"|\.\.\.|\*\*|//|[<>=!]=|\S"
)
tokenize = TOKEN.findall
is_string = re.compile(_STRING).fullmatch
is_number = re.compile(_NUMBER).fullmatch
_is_word = re.compile(rf"{_LETTER}|\.\d|[`'\"].").match
# A factor's key is the label of a column, or this mark followed by an expression's code.
CODE = "\0"
END = ""


def outermost(tokens: Sequence[str]) -> Iterator[tuple[int, str]]:
    """The tokens that no bracket encloses, with their positions."""
    depth = 0
    for at, token in enumerate(tokens):
        depth -= token in (")", "]", "}")
        if depth <= 0:
            yield at, token
        depth += token in ("(", "[", "{")


def split(tokens: list[str], *separators: str) -> list[list[str]]:
    """The pieces between the separators that no bracket encloses."""
    edges = [-1, *(at for at, token in outermost(tokens) if token in separators), len(tokens)]
    return [tokens[before + 1 : after] for before, after in pairwise(edges)]


def is_list(tokens: list[str]) -> bool:
    """Whether an expression only joins several things by '+', and so reads as a list of terms."""
    summands = [part for part in split(tokens, "+") if part and not is_number("".join(part))]
    return len(summands) > 1 and len(split(tokens, "-")) == 1


def unwrapped(tokens: list[str]) -> list[str]:
    """The tokens without any round brackets around the whole."""
    while tokens[:1] == ["("] and [token for _, token in outermost(tokens)] == ["(", ")"]:
        tokens = tokens[1:-1]
    return tokens


@lru_cache(maxsize=256)
def _spacing(shape: str) -> list[str]:
    """What patsy writes around the words of an expression, each of which is a `w` in `shape`."""
    try:
        return patsy.EvalFactor(shape).name().split("w")
    except Exception:  # It is not Python, so it is only ever shown in an error.
        return shape.split("w")


def typeset(tokens: Sequence[str]) -> str:
    """Tokens with patsy's spacing. Words are masked, since not all of them are Python."""
    words = filter(_is_word, tokens)
    spacing = _spacing(" ".join(["w" if _is_word(token) else token for token in tokens]))
    return "".join([piece + next(words, "") for piece in spacing])


def python_code(tokens: Sequence[str], columns: Collection[str]) -> str:
    """An expression as Python: '^' is a power, and labels Python cannot spell go into Q()."""
    out: list[str] = []
    for before, token, after in zip([END, *tokens], tokens, [*tokens[1:], END], strict=False):
        if token == "^":
            out.append("**")
        elif is_string(token):
            out.append(repr(ast.literal_eval(token)))
        elif token[0] == "`" and len(token) > 1:
            out += ["Q", "(", repr(token[1:-1]), ")"]
        elif token in ("as.factor", "is.na") and after == "(":
            out.append(token.replace(".", "_"))
        elif before == "." or after == "=" or is_number(token) or not _is_word(token):
            out.append(token)
        else:
            label = token.rpartition(".")[0] if after == "(" else token
            while label and label not in columns:
                label = label.rpartition(".")[0]
            operator = before in (")", "]") or (_is_word(before) and not keyword.iskeyword(before))
            python = label.isascii() and label.isidentifier() and not keyword.iskeyword(label)
            if label and not python and not operator:
                out += ["Q", "(", repr(label), ")" + token[len(label) :]]
            else:
                out.append(token)
    return typeset(out)
