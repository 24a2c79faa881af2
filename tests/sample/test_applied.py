"""With every control kept, applied specifications give pyfixest's estimates, errors and tests."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference.applied_cases import SPECIFICATIONS

import gareg

PEER = json.loads((Path(__file__).parents[1] / "reference" / "applied.json").read_text())


@pytest.mark.parametrize("name", SPECIFICATIONS)
def test_pyfixests_figures(name):
    case, expected = SPECIFICATIONS[name], PEER["figures"][name]
    options = {"keep": ".", "vcov": "stata"} | case.options
    results = gareg.effect(case.formula, case.frame(), case.treatment, **options)
    assert results.nobs == expected["nobs"]
    found = np.column_stack([results.params, results.bse, results.pvalues])
    # The differences that ezunem holds ready-made were rounded to single precision.
    assert_allclose(
        found, expected["rows"], rtol=1e-5 if "diff(" in case.formula else 1e-7, atol=1e-14
    )


def test_kept_controls_that_the_effects_span_are_noted():
    case = SPECIFICATIONS["two-way effects that span some controls"]
    results = gareg.effect(case.formula, case.frame(), case.treatment, keep=".")
    assert "Spanned by the fixed effects, so set to 0: exper, educ, black." in results.notes
