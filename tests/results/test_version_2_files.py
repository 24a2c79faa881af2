"""Files of format version 2, which every later release must open, and the steps from older ones."""

import json

import numpy as np
import pytest
from results.version_2.make_version_2 import HERE, MAKERS, data_for, figures

import gareg
from gareg.results import storage
from gareg.results.migrations import MIGRATIONS


@pytest.mark.parametrize("name", MAKERS)
def test_a_result_is_as_it_was_saved(name):
    loaded = gareg.load(HERE / f"{name}.json")
    expected = json.loads((HERE / "expected.json").read_text())[name]
    found = figures(loaded, data_for(name))
    assert found.keys() == expected.keys()
    for key, values in expected.items():
        np.testing.assert_allclose(found[key], values, rtol=1e-9, err_msg=key)
    assert f"{loaded.nobs:,}" in str(loaded.summary())


def test_each_older_version_has_its_step():
    assert list(MIGRATIONS) == list(range(1, storage.VERSION))


@pytest.mark.parametrize("name", ["spline", "absorb", "effect"])
def test_an_upgraded_file_saves_as_a_current_one(name, tmp_path):
    old = gareg.load(HERE.parent / "version_1" / f"{name}.json")
    old.save(tmp_path / "new.json")
    assert json.loads((tmp_path / "new.json").read_text())["version"] == storage.VERSION
    new = gareg.load(tmp_path / "new.json")
    assert str(new.summary()) == str(old.summary())
    assert str(gareg.compare([new])) == str(gareg.compare([old]))
