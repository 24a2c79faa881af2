import io

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

import gareg

KINDS = ["cv", "path", "coef", "bounds", "residuals"]


def drawn(fit, kind, **options):
    ax = Figure().subplots()
    assert fit.plot(kind, ax, **options) is ax
    ax.figure.savefig(io.BytesIO(), format="raw", dpi=30)
    return ax


def line(ax, label):
    (found,) = (each for each in ax.lines if each.get_label().startswith(label))
    return np.asarray(found.get_xdata()), np.asarray(found.get_ydata())


def texts(artists):
    return [artist.get_text() for artist in artists]


def test_cv_shows_the_whole_curve_down_to_zero(wage_fit):
    ax, path = drawn(wage_fit, "cv"), wage_fit.path
    np.testing.assert_array_equal(line(ax, "Held-out"), [path.index, path.ege])
    np.testing.assert_array_equal(line(ax, "Training")[1], path.ete)
    assert line(ax, "Chosen λ")[0][0] == wage_fit.lam
    assert ax.get_xlim()[0] < path.index[-1] == 0 < path.index[0] < ax.get_xlim()[1]
    assert texts(ax.get_xticklabels())[0] == "0"
    marks = ax.texts[:-1]
    assert texts(marks) == [f"{path.df[mark.xy[0]]:.0f}" for mark in marks]


def test_path_names_the_largest_of_500(wide_fit):
    ax = drawn(wide_fit, "path")
    largest = wide_fit.std_params.abs().nlargest(6).index
    assert texts(ax.get_legend().get_texts())[:7] == [*largest, "494 more"]
    at = wide_fit.path.index.get_loc(wide_fit.lam)
    np.testing.assert_allclose(
        [each.get_ydata()[at] for each in ax.lines[:6]], wide_fit.std_params[largest]
    )


def test_coef_shows_both_fits(wide_fit):
    ax = drawn(wide_fit, "coef")
    names = texts(ax.get_yticklabels())
    assert names == list(wide_fit.std_params.abs().nlargest(20).index)
    np.testing.assert_array_equal(line(ax, "Ridge")[0], wide_fit.std_params[names])
    np.testing.assert_array_equal(line(ax, "FSR")[0], wide_fit.baseline.std_params[names])
    assert "20 of 500" in ax.get_xlabel()


def test_bounds_marks_those_that_do_not_exist(empty_fit):
    ax, bounds = drawn(empty_fit, "bounds", level=0.9), empty_fit.bounds(0.9)
    assert list(line(ax, "Lasso")[0]) == [empty_fit.ete, empty_fit.ege, *bounds.penalized]
    assert texts(ax.texts).count("OLS: no bound") == np.isinf(bounds.baseline).sum() > 0


def test_residuals_are_points_or_counts(wage_fit, simulate):
    points = drawn(wage_fit, "residuals").collections[0].get_offsets()
    np.testing.assert_array_equal(points, np.c_[wage_fit.fittedvalues, wage_fit.resid])
    many = gareg.fit("y ~ .", simulate(20_000, 2))
    assert drawn(many, "residuals").collections[0].get_array().sum() == 20_000


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ .", {"lam": 0.1}),
        ("y ~ .", {"lam": 0}),
        ("y ~ .", {"lam": [0.5, 0]}),
        ("y ~ .", {"penalty": "ols", "cv": "validation"}),
        ("y ~ .", {"penalty": gareg.ConstrainedLasso()}),
        ("y ~ 1", {}),
        ("I(x0 + x1) ~ x2 + I(2 * x2) - 1", {}),
    ],
)
def test_unusual_fits_keep_their_choice_in_view(simulate, formula, options):
    fit = gareg.fit(formula, simulate(70, 8), **options)
    for kind in KINDS:
        ax = drawn(fit, kind)
        assert np.isfinite([ax.get_xlim(), ax.get_ylim()]).all()
        if kind in ("cv", "path"):
            assert ax.get_xlim()[0] <= fit.lam <= ax.get_xlim()[1]


def test_names_stay_text(awkward_fit, awkward_names):
    # Each of these would raise when drawn, were "$a^$" or "$b^$" read as mathtext.
    axes = {kind: drawn(awkward_fit, kind) for kind in KINDS}
    assert set(texts(axes["coef"].get_yticklabels())) == set(awkward_names)
    assert "+y $b^$ <i>" in axes["cv"].get_ylabel()
    ax = drawn(awkward_fit, "path", rename=lambda name: f"_$^${name}")
    assert sum(name.startswith("_$^$") for name in texts(ax.get_legend().get_texts())) == 6


def test_long_names_stay_distinct(wage_fit):
    ax = drawn(wage_fit, "coef", rename=lambda name: "a" * 50 + name + "z" * 50)
    labels = texts(ax.get_yticklabels())
    assert len(set(labels)) == len(labels) == 9
    assert max(map(len, labels)) < 50


def test_new_figure_and_bad_arguments(wage_fit):
    pyplot.switch_backend("agg")
    before = pyplot.get_fignums()
    with pytest.raises(gareg.GaregError, match="Choose from 'cv', 'path'"):
        wage_fit.plot("qq")
    with pytest.raises(gareg.GaregError, match="one matplotlib Axes"):
        wage_fit.plot("cv", Figure())
    assert pyplot.get_fignums() == before
    figure = wage_fit.plot("cv").figure
    assert pyplot.get_fignums() == [*before, figure.number]
    pyplot.close(figure)
