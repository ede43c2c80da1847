"""Figures of self-organising maps: a square or a regular hexagon for each node, with row 0 at the top.

A pipeline that ends in a map serves as one.
"""

from typing import TYPE_CHECKING, Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from .. import checks
from .axes import axes_for, last_step, literal

if TYPE_CHECKING:
    from ..learn.maps.som import SOM

_SQUARE = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)])
_ANGLES = np.radians(np.arange(30, 390, 60))
_HEXAGON = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]) / np.sqrt(3)
_EMPTY = "#eeeeee"
_MOST_CLASSES = 20
_MOST_SHAPES = 5000
"""More cells are drawn as pixels even in a vector format."""


def node_values(som: "SOM", values: Any, *, label: str = "", cmap: Any = "viridis", ax: Axes | None = None) -> Axes:
    """Any number for each node, as (rows, columns) or flat. Masked and missing ones are grey."""
    som = _fitted(som)
    shape, is_whole = som.weights_.shape[:2], np.asarray(values).dtype.kind in "biu"
    values = np.ma.masked_invalid(np.ma.asarray(values, float))
    if values.shape not in (shape, (shape[0] * shape[1],)):
        raise ValueError(f"values has shape {values.shape}; for this map it must be {shape}.")
    ax = axes_for(ax)
    cells = _draw_cells(som, ax, array=values.ravel(), cmap=mpl.colormaps.get_cmap(cmap).with_extremes(bad=_EMPTY))
    is_wide, gap = shape[1] > 2 * shape[0], 0.035 * max(shape) / shape[1]
    side = {"location": "bottom", "shrink": 0.6} if is_wide else {"cax": ax.inset_axes((1 + gap, 0, gap, 1))}
    ticks = MaxNLocator(6, integer=True, min_n_ticks=1) if is_whole else None
    ax.figure.colorbar(cells, ax=ax, label=literal(label), ticks=ticks, **side)
    return ax


def u_matrix(som: "SOM", *, cmap: Any = "bone_r", ax: Axes | None = None) -> Axes:
    """Each node's mean distance from its neighbours. Dark ridges part clusters."""
    return node_values(som, _fitted(som).u_matrix(), label="Distance to neighbours", cmap=cmap, ax=ax)


def hits(som: "SOM", X: Any, *, cmap: Any = "viridis", ax: Axes | None = None) -> Axes:
    """How many samples each node wins. Those that win none are grey."""
    return node_values(
        som, np.ma.masked_equal(_fitted(som).hits(last_step(som, X)[1]), 0), label="Samples won", cmap=cmap, ax=ax
    )


def component_plane(som: "SOM", feature: int | str, *, cmap: Any = "viridis", ax: Axes | None = None) -> Axes:
    """One feature's weights. Give its index, or its name if the map was fitted on a DataFrame."""
    som = _fitted(som)
    weights, names = som.weights_, list(getattr(som, "feature_names_in_", []))
    if isinstance(feature, str) and feature not in names:
        raise checks.UnknownNameError(checks.unknown(feature, names, "The map", "feature name"))
    index = (
        names.index(feature) if isinstance(feature, str) else checks.whole(feature, "feature", 0, weights.shape[2] - 1)
    )
    return node_values(som, weights[..., index], label=names[index] if names else f"Feature {index}", cmap=cmap, ax=ax)


def node_labels(som: "SOM", X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """Each node in the colour of its commonest label. More than 20 labels are written in their cells instead."""
    som, X = _fitted(som), last_step(som, X)[1]
    labels = som.node_labels(X, y).ravel()
    won, (names, codes) = ~labels.mask, np.unique(labels.compressed(), return_inverse=True)
    palette = mpl.colormaps["tab10" if len(names) <= 10 else "tab20"]
    colours = np.tile(mpl.colors.to_rgba(_EMPTY), (labels.size, 1))
    colours[won] = palette(codes % palette.N, alpha=1 if len(names) <= _MOST_CLASSES else 0.5)
    ax, texts = axes_for(ax), [literal(str(name)) for name in names]
    _draw_cells(som, ax, facecolors=colours)
    if len(names) <= _MOST_CLASSES:
        keys = [Patch(color=palette(code)) for code in range(len(names))]
        ax.legend(keys, texts, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")
    else:
        size = min(9, 120 / max(som.weights_.shape[:2]))
        for (x, down), code in zip(som.positions().reshape(-1, 2)[won], codes, strict=True):
            ax.text(x, down, texts[code], ha="center", va="center", fontsize=size, clip_on=True)
    return ax


def _fitted(som: Any) -> "SOM":
    from ..learn.maps.som import SOM  # here, so that figures of spikes need no scikit-learn

    som = last_step(som)[0]
    checks.instance(som, SOM, "som", "a fitted SOM").positions()
    return som


def _draw_cells(som: "SOM", ax: Axes, **colours: Any) -> PolyCollection:
    positions = som.positions()
    corners = positions.reshape(-1, 1, 2) + (_HEXAGON if som.grid == "hexagonal" else _SQUARE)
    cells = PolyCollection(
        corners, edgecolors="face", linewidths=0.3, rasterized=len(corners) > _MOST_SHAPES, **colours
    )
    ax.add_collection(cells)
    (left, top), (right, bottom) = corners.min(axis=(0, 1)), corners.max(axis=(0, 1))
    ax.set(xlim=(left, right), ylim=(bottom, top), aspect="equal", frame_on=False)
    for axis, places in ((ax.xaxis, positions[0, :, 0]), (ax.yaxis, positions[:, 0, 1])):
        bins = max(1, round(5 * len(places) / max(positions.shape[:2])))
        ticks = MaxNLocator(bins, integer=True, min_n_ticks=1).tick_values(0, len(places) - 1)
        shown = [int(tick) for tick in ticks if 0 <= tick < len(places)]
        axis.set_ticks(places[shown], list(map(str, shown)))
    ax.tick_params(length=0)
    return cells
