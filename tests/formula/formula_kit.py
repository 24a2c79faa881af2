"""Frames, random formulas and shortcuts that the formula tests share."""

import numpy as np
import pandas as pd

from gareg.formula import learn, parse


def sample(n=120, seed=0):
    """Numbers x, z (positive) and k (whole); labels g and h; a flag b; a response y."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "x": rng.normal(size=n),
            "z": rng.uniform(1, 5, n),
            "k": rng.integers(1, 5, n),
            "g": rng.choice(["north", "south", "west"], n),
            "h": pd.Categorical(rng.choice(["low", "high"], n), ["low", "high"]),
            "b": rng.random(n) < 0.4,
        }
    )
    return frame.assign(y=frame.x + frame.z + (frame.g == "west") + rng.normal(size=n))


def learned(text, frame, namespace=None, **options):
    return learn(parse(text, frame.columns, namespace=namespace or {}), frame, **options)


def matrix(text, frame, namespace=None):
    """The design's columns and then the response, under their names."""
    design, encoded = learned(text, frame, namespace)
    return pd.DataFrame(encoded.dense(slice(None)), columns=[*design.columns, design.response])


def names(text, frame, namespace=None):
    return list(learned(text, frame, namespace)[0].columns)


def rebuilt(design, frame):
    return design.encode(frame, response=False).dense(slice(None))


FACTORS = [
    *["x", "z", "k", "g", "h", "b"] * 3,
    "np.log(z)",
    "I(x**2)",
    "I( x*z - 1 )",
    "I(x>0)",
    'Q("z")',
    "center(x)",
    "standardize(z, ddof=1)",
    "scale(np.log(z))",
    "bs(x, 4)",
    "bs(z, knots=[2, 3], degree=2, include_intercept=True)",
    "bs(center(z), df=3, degree=1)",
    "cr(x, df=3)",
    "cr(z, 3, constraints='center')",
    "cc(z, df=4)",
    "te(cr(x, 3), cc(z, 3), constraints='center')",
    "C(k)",
    "C(k, Poly)",
    "C(k, Helmert)",
    "C(k, Sum(2))",
    "C(g, Sum)",
    "C(g, Diff)",
    "C(g, Treatment('south'))",
    "C(g, levels=['west', 'north', 'south'])",
    "C(h, [[1], [3]])",
]


def random_formula(rng):
    """A formula that is valid for `sample` in both gareg and patsy."""
    pool = list(rng.choice(FACTORS, 5))
    # patsy takes Q("z") and z for two factors.
    pool = [factor for factor in pool if factor != "z" or 'Q("z")' not in pool]

    def group(depth):
        if depth == 0 or rng.random() < 0.25:
            return rng.choice(pool)
        operator = rng.choice([" + ", " + ", ":", "*", "/"])
        return f"({group(depth - 1)}{operator}{group(depth - 1)})"

    text = group(2)
    for _ in range(rng.integers(0, 3)):
        text += rng.choice([" + ", " + ", " - "]) + group(1)
    if len(distinct := list(dict.fromkeys(pool))) > 1 and rng.random() < 0.3:
        first = rng.choice(["", f"{distinct[0]}:{distinct[1]} + "])
        text += f" + ({first}{' + '.join(distinct[:3])})**{rng.integers(1, 4)}"
    start = rng.choice(["", "", "", "0 + ", "-1 + ", "1 + "])
    end = rng.choice(["", "", "", " - 1", " + 0", " + 1", " - 0"])
    return f"y ~ {start}{text}{end}"
