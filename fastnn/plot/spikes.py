"""Figures of spikes and traces."""

from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from .. import checks
from ..spikes.trains import SpikeTrains
from ..store.run import Run
from ..store.views import Trace
from .axes import MOST_LABELS, axes_for, legend, literal

Spikes = SpikeTrains | Mapping[str, SpikeTrains]

_MOST_MARKERS = 100_000
"""A raster with more spikes is drawn as an image of their density."""
_IMAGE_SIZE = (600, 1200)
_MOST_PANELS = 4
_TIME_LABEL = "Time (ms)"


def _by_name(spikes: Spikes) -> dict[str, SpikeTrains]:
    if isinstance(spikes, Mapping):
        return dict(spikes)
    return {"": checks.instance(spikes, SpikeTrains, "spikes", "a SpikeTrains, or a mapping such as run.spikes")}


def _span_time(ax: Axes, groups: Mapping[str, SpikeTrains]) -> tuple[float, float]:
    start = min((trains.start for trains in groups.values()), default=0.0)
    stop = max((trains.stop for trains in groups.values()), default=0.0)
    span = start, stop if stop > start else start + 1
    ax.set(xlim=span, xlabel=_TIME_LABEL)
    ax.locator_params(axis="x", nbins=5)
    return span


def raster(spikes: Spikes, *, ax: Axes | None = None) -> Axes:
    """A dot for each spike. Several populations, as in `run.spikes`, are stacked from the top down."""
    ax, groups = axes_for(ax), _by_name(spikes)
    span, edges = _span_time(ax, groups), np.cumsum([0, *map(len, groups.values())])
    rows, is_dense = max(int(edges[-1]), 1), sum(trains.times.size for trains in groups.values()) > _MOST_MARKERS
    for k, trains in enumerate(groups.values()):
        if is_dense and len(trains):
            _draw_density(ax, trains, span, edges[k], max(1, _IMAGE_SIZE[0] * len(trains) // rows), f"C{k}")
        else:
            marker = (
                {"marker": "|", "markersize": min(8, 200 / rows)} if rows <= 100 else {"marker": ".", "markersize": 2}
            )
            style: dict[str, Any] = {"linestyle": "", "color": f"C{k}", "markeredgewidth": rows <= 100, **marker}
            ax.plot(trains.times, trains.ids + edges[k], rasterized=True, **style)
    ax.set_xlim(span)
    if len(groups) == 1:
        (labels,) = (trains.labels for trains in groups.values())
        ax.set(ylim=(-0.5, rows - 0.5), ylabel="Neuron")
        ax.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        ax.yaxis.set_major_formatter(lambda row, _: literal(str(labels[int(row)])) if 0 <= row < labels.size else "")
    else:
        shown = slice(None, None, max(1, len(groups) // MOST_LABELS))
        ax.set_yticks(((edges[1:] + edges[:-1]) / 2 - 0.5)[shown], [literal(name) for name in groups][shown])
        ax.set(ylim=(rows - 0.5, -0.5), ylabel="Neurons")
    return ax


def _draw_density(
    ax: Axes, trains: SpikeTrains, span: tuple[float, float], first_row: int, height: int, colour: str
) -> None:
    height, width = min(height, len(trains)), _IMAGE_SIZE[1]
    columns = ((trains.times - span[0]) * (width / (span[1] - span[0]))).astype(np.int64).clip(0, width - 1)
    counts = np.bincount(trains.ids * height // len(trains) * width + columns, minlength=height * width)
    image = np.tile(np.array(to_rgba(colour), np.float32), (height, width, 1))
    image[..., 3] = (counts / max(np.quantile(counts, 0.99), 1)).clip(0, 1).reshape(height, width)
    ax.imshow(image, extent=(*span, first_row - 0.5, first_row + len(trains) - 0.5), origin="lower", aspect="auto")


def rate(spikes: Spikes, width: float | None = None, *, ax: Axes | None = None) -> Axes:
    """Each population's mean rate over time, in bins of `width` ms; by default whole ms, and about 500 bins."""
    ax, groups = axes_for(ax), {name: trains for name, trains in _by_name(spikes).items() if len(trains)}
    start, stop = _span_time(ax, groups)
    width = max(1.0, round((stop - start) / 500)) if width is None else checks.number(width, "width", checks.POSITIVE)
    lines = []
    for k, trains in enumerate(groups.values()):
        edges = trains.start + width * np.arange(int((trains.stop - trains.start) / width + 1e-9) + 1)
        # A spike is stamped with the end of its step, so it belongs to the bin that ends there.
        counts = np.diff(np.searchsorted(trains.times, edges + 1e-9 * width, side="right"))
        lines.append(ax.stairs(counts / len(trains) / width * 1000, edges, color=f"C{k}", linewidth=0.8, baseline=None))
    ax.set(ylabel="Rate (Hz)", ylim=(0, None))
    legend(ax, lines, list(groups))
    return ax


def trace(samples: Trace, *, ax: Axes | None = None) -> Axes:
    """A line for each recorded neuron."""
    checks.instance(samples, Trace, "samples", "a trace such as run.traces['cells']['v']")
    ax = axes_for(ax)
    lines = ax.plot(samples.times, samples.values, linewidth=0.8) if samples.ids.size else []
    ax.set(xlabel=_TIME_LABEL, ylabel=literal(f"{samples.variable} ({samples.unit})".removesuffix(" ()")))
    legend(ax, lines, [f"neuron {index}" for index in samples.ids[: MOST_LABELS + 1]])
    return ax


def overview(run: Run, start: float | None = None, stop: float | None = None) -> Figure:
    """A figure of a run's spikes, rates and first few traces, from `start` to `stop` in ms."""
    span = (0.0 if start is None else start, run.time if stop is None else stop)
    spikes = {name: trains.between(*span) for name, trains in run.spikes.items()}
    traces = [(name, each) for name, variables in run.traces.items() for each in variables.values()][:_MOST_PANELS]
    heights = [3, 1] * bool(spikes) + [1] * len(traces)
    if not heights:
        raise ValueError("The run recorded nothing to plot; use net.record.")
    figure, grid = plt.subplots(
        len(heights),
        squeeze=False,
        sharex=True,
        height_ratios=heights,
        figsize=(10, 1 + 1.4 * sum(heights)),
        layout="constrained",
    )
    panels = list(grid[:, 0])
    if spikes:
        raster(spikes, ax=panels[0])
        rate(spikes, ax=panels[1])
    for ax, (name, each) in zip(panels[len(panels) - len(traces) :], traces, strict=True):
        trace(each.between(*span).first(MOST_LABELS // 2), ax=ax).set_title(literal(name), loc="left", fontsize="small")
    for ax in panels:
        ax.label_outer()
    return figure
