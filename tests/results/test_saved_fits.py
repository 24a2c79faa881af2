import dataclasses
import datetime
import json
import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import gareg
from gareg.penalties import PENALTIES
from gareg.results import storage

FORMULA = "log(wage) ~ bs(exper, 4) + C(numdep) + educ*C(female)"


def assert_same(a, b):
    """Equal in every type and every bit."""
    if dataclasses.is_dataclass(a):
        assert type(a) is type(b)
        assert_same(vars(a), vars(b))
    elif isinstance(a, dict):
        assert_same(tuple(a.items()), tuple(b.items()))
    elif isinstance(a, tuple):
        assert isinstance(b, tuple)
        for pair in zip(a, b, strict=True):
            assert_same(*pair)
    elif isinstance(a, np.ndarray):
        assert (a.shape, a.dtype.kind) == (b.shape, b.dtype.kind)
        np.testing.assert_array_equal(a, b)
    else:
        assert a == b or (a != a and b != b)


def reloaded(fit, folder, **options):
    fit.save(folder / "fit.json")
    return gareg.load(folder / "fit.json", **options)


@pytest.fixture
def saved(wage_fit, tmp_path):
    wage_fit.save(tmp_path / "fit.json")
    return tmp_path / "fit.json"


def rewrite(path, change):
    """Edit a file's content, and give it the checksum that goes with the edit."""
    file = json.loads(path.read_text())
    change(file["content"])
    path.write_text(json.dumps(file | {"sha256": storage.checksum(file["content"])}))


def test_each_penalty_is_the_same_in_a_new_process(wages, tmp_path):
    penalties = [*PENALTIES, gareg.Bridge(0.5), gareg.ConstrainedLasso(), gareg.Lasso({"educ": 2})]
    fits = [gareg.fit(FORMULA, wages, penalty, cv=3) for penalty in penalties]
    for i, fit in enumerate(fits):
        fit.save(tmp_path / f"{i}.json")
        assert_same(fit.record, gareg.load(tmp_path / f"{i}.json").record)
    (tmp_path / "in.pickle").write_bytes(pickle.dumps((wages, fits)))
    code = """if True:
        import gareg, pickle
        data, fits = pickle.load(open("in.pickle", "rb"))
        fits += [gareg.load(f"{i}.json") for i in range(len(fits))]
        with open("out.pickle", "wb") as out:
            pickle.dump([(fit.predict(data), fit._repr_html_(), fit.bounds()) for fit in fits], out)
    """
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    found = pickle.loads((tmp_path / "out.pickle").read_bytes())
    for fit, (predictions, summary, bounds) in zip(fits * 2, found, strict=True):
        assert predictions.equals(fit.predict(wages))
        assert summary == fit._repr_html_()
        assert bounds.equals(fit.bounds())


def test_size_does_not_grow_with_the_rows(wages, tmp_path):
    sizes = []
    for copies in 1, 100:
        fit = gareg.fit(FORMULA, pd.concat([wages] * copies), lam=[0.1, 0.01], weights="educ")
        fit.save(tmp_path / "fit.json")
        sizes.append((tmp_path / "fit.json").stat().st_size)
    assert sizes[1] < 1.03 * sizes[0]


def test_infinities_are_strict_json(empty_fit, wages, tmp_path):
    for fit in empty_fit, gareg.fit("lwage ~ 1", wages), gareg.effect(FORMULA, wages, "tenure"):
        loaded = reloaded(fit, tmp_path)
        json.loads((tmp_path / "fit.json").read_text(), parse_constant=pytest.fail)
        assert_same(fit.record, loaded.record)
        assert (
            str(loaded.summary())
            == str(fit.summary())
            == str(pickle.loads(pickle.dumps(fit)).summary())
        )


@pytest.mark.parametrize(
    "levels",
    [
        [2**60, 2**60 + 1, 3],
        [0.1, 2.0, 3.5],
        ["1", 1, "größe"],
        [True, False, True],
        pd.date_range("2020-01-01", periods=3),
        pd.date_range("2020-01-01", periods=3, tz="Asia/Tokyo"),
        [datetime.date(2020, month, 1) for month in (1, 2, 3)],
        pd.period_range("2020Q1", periods=3, freq="Q"),
        pd.interval_range(0, 3),
    ],
)
def test_fixed_effects_keep_their_levels(simulate, tmp_path, levels):
    frame = simulate(30, 2).assign(g=pd.Series(levels).repeat(10).array)
    fit = gareg.fit("y ~ .", frame, absorb="g", cv=3)
    loaded = reloaded(fit, tmp_path)
    assert_same(fit.record, loaded.record)
    assert [*map(type, loaded.record.effects[0].levels)] == [
        *map(type, fit.record.effects[0].levels)
    ]
    np.testing.assert_array_equal(loaded.predict(frame), fit.predict(frame))
    assert loaded.predict(frame).notna().all()


def test_a_loaded_fit_has_no_rows(saved, wage_fit, wages):
    loaded = gareg.load(str(saved))
    assert loaded.evaluate(wages).equals(wage_fit.evaluate(wages))
    assert "different" not in str(gareg.compare([loaded, wage_fit.baseline]))
    with pytest.raises(gareg.GaregError, match="needs the rows"):
        loaded.plot("residuals")


def test_own_functions_are_passed_by_name(wages, tmp_path):
    def twice(x):
        return 2 * x

    fit = gareg.fit("lwage ~ twice(educ)", wages)
    with pytest.raises(gareg.GaregError, match=r'functions=\{"twice"'):
        reloaded(fit, tmp_path)
    with pytest.raises(gareg.GaregError, match="functions must be a dict"):
        reloaded(fit, tmp_path, functions=[twice])
    assert (
        reloaded(fit, tmp_path, functions={"twice": twice})
        .predict(wages)
        .equals(fit.predict(wages))
    )


def test_code_in_a_file_is_refused(wages, tmp_path):
    path, mark = tmp_path / "fit.json", tmp_path / "mark"
    gareg.fit("lwage ~ log(exper)", wages).save(path)

    def change(content):
        code = json.dumps(f"I(open({str(mark)!r}, 'w'))")
        content.update(json.loads(json.dumps(content).replace('"log(exper)"', code)))

    rewrite(path, change)
    with pytest.raises(gareg.GaregError):
        gareg.load(path)
    assert not mark.exists()


def test_cut_off_files(saved):
    whole = saved.read_bytes()
    for length in 0, 5, 40, len(whole) // 2, len(whole) - 2:
        saved.write_bytes(whole[:length])
        with pytest.raises(gareg.GaregError, match="cut off"):
            gareg.load(saved)


@pytest.mark.parametrize("content", [b"a,b\n1,2\n", b"[1]", b'{"format": "x"}', pickle.dumps([1])])
def test_foreign_files(saved, content):
    saved.write_bytes(content)
    with pytest.raises(gareg.GaregError, match="not a saved gareg fit"):
        gareg.load(saved)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version":2', '"version":3', "version 3.*Upgrade"),
        ('"nobs":526', '"nobs":527', "has changed"),
    ],
)
def test_newer_and_edited_files(saved, old, new, message):
    saved.write_text(saved.read_text().replace(old, new))
    with pytest.raises(gareg.GaregError, match=message):
        gareg.load(saved)


@pytest.mark.parametrize(
    "change",
    [
        lambda content: content["record"].pop("curve"),
        lambda content: content["record"]["about"].update(nobs="526"),
        lambda content: content["record"]["model"]["names"].reverse(),
        lambda content: content.update(design=None),
    ],
)
def test_malformed_content(saved, change):
    rewrite(saved, change)
    with pytest.raises(gareg.GaregError, match="damaged"):
        gareg.load(saved)


def test_reformatting_is_harmless(saved, wage_fit):
    saved.write_text(json.dumps(json.loads(saved.read_text()), indent=2, sort_keys=True))
    assert gareg.load(saved).params.equals(wage_fit.params)


def test_a_failed_save_leaves_the_old_file(saved, empty_fit, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(gareg.GaregError, match="No space left"):
        empty_fit.save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_bad_paths(wage_fit, tmp_path):
    for path in tmp_path, tmp_path / "absent" / "fit.json", 3:
        for action in wage_fit.save, gareg.load:
            with pytest.raises(gareg.GaregError, match=r"Cannot|path must"):
                action(path)
