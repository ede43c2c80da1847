"""Figures of maps show the right value in the right cell."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastnn as fnn

IRIS, SPECIES = load_iris(return_X_y=True, as_frame=True)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.mark.parametrize("shape", [(5, 7), (7, 5), (1, 9), (1, 1)])
@pytest.mark.parametrize(("grid", "sides", "radius"), [("rectangular", 4, 0.5**0.5), ("hexagonal", 6, 3**-0.5)])
def test_cells_are_regular_and_hold_their_nodes_values(grid, sides, radius, shape):
    som = fnn.SOM(shape, grid=grid).fit(IRIS)
    for ax, expected in (
        (fnn.plot.u_matrix(som), som.u_matrix()),
        (fnn.plot.hits(som, IRIS), som.hits(IRIS)),
        (fnn.plot.component_plane(som, "petal width (cm)"), som.weights_[..., 3]),
        (fnn.plot.component_plane(som, 1), som.weights_[..., 1]),
    ):
        (cells,) = ax.collections
        np.testing.assert_array_equal(cells.get_array().filled(0), expected.ravel())
    corners = np.array([path.vertices[:-1] for path in cells.get_paths()])
    assert corners.shape[1] == sides
    np.testing.assert_allclose(np.linalg.norm(corners - som.positions().reshape(-1, 1, 2), axis=2), radius)
    for first, second in som.neighbours():
        assert np.isclose(corners[first, :, None], corners[second]).all(axis=2).sum() == 2  # a whole side is shared
    assert ax.get_aspect() == 1
    assert ax.yaxis_inverted()


def test_labels_keep_their_text_and_match_the_legend():
    som, names = fnn.SOM((6, 5)).fit(IRIS), np.array(["$\\oops$", "_hidden", "plain"])
    ax = fnn.plot.node_labels(som, IRIS, names[SPECIES], ax=(given := plt.subplots()[1]))
    ax.figure.canvas.draw()
    assert ax is given
    assert [text.get_text() for text in ax.get_legend().texts] == [r"\$\oops\$", "_hidden", "plain"]
    keys, codes = ax.get_legend().legend_handles, som.node_labels(IRIS, SPECIES).ravel()
    expected = [keys[code].get_facecolor() for code in codes.compressed()]
    np.testing.assert_array_equal(ax.collections[0].get_facecolor()[~codes.mask], expected)


def test_many_labels_are_written_in_their_cells():
    som = fnn.SOM((8, 8)).fit(IRIS)
    written = [int(text.get_text()) for text in fnn.plot.node_labels(som, IRIS, IRIS.index).texts]
    assert written == som.node_labels(IRIS, IRIS.index).compressed().tolist()


def test_wrong_arguments_are_explained():
    som = fnn.SOM((3, 4)).fit(IRIS)
    with pytest.raises(NotFittedError):
        fnn.plot.u_matrix(fnn.SOM())
    with pytest.raises(TypeError, match="a fitted SOM"):
        fnn.plot.u_matrix(som.u_matrix())
    with pytest.raises(ValueError, match=r"it must be \(3, 4\)"):
        fnn.plot.node_values(som, np.zeros((4, 3)))
    with pytest.raises(ValueError, match="Did you mean 'petal width"):
        fnn.plot.component_plane(som, "petal width")
    with pytest.raises(ValueError, match="at most 3"):
        fnn.plot.component_plane(som, 4)


def test_a_pipeline_is_drawn_as_its_map_of_the_scaled_samples():
    X = np.random.default_rng(0).normal(100, [1, 50], (200, 2))
    pipeline = make_pipeline(StandardScaler(), fnn.SOM((4, 5), random_state=0)).fit(X)
    drawn = fnn.plot.hits(pipeline, X).collections[0].get_array().filled(0)
    assert drawn.tolist() == np.bincount(pipeline.predict(X), minlength=20).tolist()
