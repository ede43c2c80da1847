"""Rows and codebooks that are hard to search."""

import numpy as np
from hypothesis import strategies as st


def sheet(random, count, features, noise=0.01):
    """Points near a curved surface, as a trained map's nodes are."""
    waves = np.sin(random.random((count, 2)) @ np.random.default_rng(0).normal(0, 3, (2, 6)))
    return waves @ np.random.default_rng(1).normal(size=(6, features)) + random.normal(0, noise, (count, features))


@st.composite
def awkward(draw, rows, nodes, features):
    """Rows and a codebook, of sizes from these lists."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    rows, nodes, features, kind = (draw(st.sampled_from(each)) for each in (rows, nodes, features, range(4)))
    shape = rows + nodes, features
    points = [
        lambda: random.normal(size=shape),
        lambda: random.integers(-2, 3, shape).astype(float),  # ties
        lambda: sheet(random, *shape),
        lambda: random.normal(size=(3, features))[random.integers(3, size=shape[0])] + random.normal(0, 1e-6, shape),
    ][kind]()
    if draw(st.booleans()):
        points[random.integers(shape[0], size=shape[0])] = points  # duplicates, and rows that equal nodes
    if draw(st.booleans()):
        points *= 2.0 ** random.integers(-20, 20, features)
    points = (points + draw(st.sampled_from([0, 0, 1e3, 1e6]))) * draw(st.sampled_from([1, 1, 2.0**-90, 2.0**70]))
    if draw(st.booleans()):
        points[random.integers(shape[0])] = 1e37  # an outlier
    if draw(st.booleans()):
        points[:rows, 1:][random.random((rows, features - 1)) < 0.1] = np.nan
    points = points.astype(draw(st.sampled_from([np.float32, np.float64])))
    return points[:rows], points[rows:]
