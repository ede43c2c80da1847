"""Figures of spikes and traces."""

import math
from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from .. import analysis, checks
from ..spikes.trains import SpikeTrains, checked, interval
from ..store.run import Run
from ..store.views import Trace
from .axes import MOST_LABELS, axes_for, bars, legend, literal

Spikes = SpikeTrains | Mapping[str, SpikeTrains]

_MOST_MARKERS = 100_000
_MOST_MARKERS_IN_A_ROW = 2000
"""A raster with more spikes is drawn as an image of their density. Marks would be slow, or merge into solid bars."""
_IMAGE_SIZE = (600, 1200)
_FEW_ROWS = 100
_MOST_PANELS = 4
_MOST_RATE_BINS = 500
_MOST_PSTH_BINS = 100
_SPIKES_PER_BIN = 10
_TIME_LABEL = "Time (ms)"


def by_name(spikes: Spikes) -> dict[str, SpikeTrains]:
    if isinstance(spikes, Mapping):
        return {str(name): checked(trains, f"spikes[{name!r}]") for name, trains in spikes.items()}
    return {"": checks.instance(spikes, SpikeTrains, "spikes", "a SpikeTrains, or a mapping such as run.spikes")}


def _extent(groups: Mapping[str, SpikeTrains]) -> tuple[float, float]:
    edges = [edge for trains in groups.values() for edge in (trains.start, trains.stop)]
    return min(edges, default=0.0), max(edges, default=0.0)


def _span_time(ax: Axes, groups: Mapping[str, SpikeTrains]) -> tuple[float, float]:
    start, stop = _extent(groups)
    span = start, stop if stop > start else start + 1
    ax.set(xlim=span, xlabel=_TIME_LABEL)
    ax.locator_params(axis="x", nbins=5)
    ax.xaxis.set_major_formatter("{x:,.13g}")
    return span


def raster(spikes: Spikes, *, ylabel: str = "Neuron", ax: Axes | None = None) -> Axes:
    """A dot for each spike. Several populations, as in `run.spikes`, are stacked from the top down."""
    groups, ax = by_name(spikes), axes_for(ax)
    span, edges = _span_time(ax, groups), np.cumsum([0, *map(len, groups.values())])
    rows = max(int(edges[-1]), 1)
    is_dense = sum(trains.total for trains in groups.values()) > min(_MOST_MARKERS, _MOST_MARKERS_IN_A_ROW * rows)
    for k, trains in enumerate(groups.values()):
        if is_dense and len(trains):
            _draw_density(ax, trains, span, edges[k], max(1, _IMAGE_SIZE[0] * len(trains) // rows), f"C{k}")
        else:
            marker = (
                {"marker": "|", "markersize": min(30, 150 / rows)}
                if rows <= _FEW_ROWS
                else {"marker": ".", "markersize": 2}
            )
            style: dict[str, Any] = {"linestyle": "", "color": f"C{k}", "markeredgewidth": rows <= _FEW_ROWS, **marker}
            ax.plot(trains.times, trains.ids + edges[k], rasterized=True, **style)
    ax.set_xlim(span)
    if len(groups) == 1:
        (labels,) = (trains.labels for trains in groups.values())
        ax.set(ylim=(-0.5, rows - 0.5), ylabel=literal(ylabel))
        ax.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        ax.yaxis.set_major_formatter(lambda row, _: literal(str(labels[int(row)])) if 0 <= row < labels.size else "")
    else:
        shown = slice(None, None, max(1, len(groups) // MOST_LABELS))
        ax.set_yticks(((edges[1:] + edges[:-1]) / 2 - 0.5)[shown], [literal(name) for name in groups][shown])
        ax.set(ylim=(rows - 0.5, -0.5), ylabel=literal(ylabel))
    return ax


def _draw_density(
    ax: Axes, trains: SpikeTrains, span: tuple[float, float], first_row: int, height: int, colour: str
) -> None:
    """The opacity follows the rate, so that rows of pixels with more trains in them look no darker."""
    height, width = min(height, len(trains)), _IMAGE_SIZE[1]
    rows, counts = np.arange(len(trains)) * height // len(trains), np.zeros(height * width)
    for window in trains._windows():
        columns = ((window._any_times - span[0]) * (width / (span[1] - span[0]))).astype(np.int64).clip(0, width - 1)
        counts += np.bincount(rows[window._any_ids] * width + columns, minlength=counts.size)
    density = counts.reshape(height, width) / np.bincount(rows)[:, None]
    image = np.tile(np.array(to_rgba(colour), np.float32), (height, width, 1))
    is_coarse = len(trains) <= _FEW_ROWS and np.median(density) > 0  # smoothing would blur trains into each other
    if density.any():
        image[..., 3] = (density / np.quantile(density[density > 0], 0.98)).clip(0, 1)
    extent, blending = (*span, first_row - 0.5, first_row + len(trains) - 0.5), "nearest" if is_coarse else None
    ax.imshow(image, extent=extent, origin="lower", aspect="auto", interpolation=blending)


def rate(spikes: Spikes, width: float | None = None, *, ax: Axes | None = None) -> Axes:
    """Each population's mean rate over time, in bins of `width` ms; by default up to 500 bins of whole ms."""
    return _draw_rates(spikes, width, ax, _MOST_RATE_BINS, is_filled=False)


def psth(trials: Spikes, width: float | None = None, *, ax: Axes | None = None) -> Axes:
    """The mean rate over trials, in bins of `width` ms; by default up to 100. A mapping compares several sets."""
    return _draw_rates(trials, width, ax, _MOST_PSTH_BINS, is_filled=not isinstance(trials, Mapping))


def _draw_rates(spikes: Spikes, width: float | None, ax: Axes | None, most_bins: int, is_filled: bool) -> Axes:
    groups = by_name(spikes)
    if width is None:
        longest = max((trains.stop - trains.start for trains in groups.values()), default=0.0)
        bins = min(most_bins, max(10, sum(trains.total for trains in groups.values()) // _SPIKES_PER_BIN))
        chosen = round_width(longest / bins, least=min(1.0, longest / 10))
    else:
        chosen = checks.number(width, "width", checks.POSITIVE)
    ax, lines = axes_for(ax), {}
    span = _span_time(ax, groups)
    for k, (name, trains) in enumerate(groups.items()):
        if len(trains) and trains.stop - trains.start >= (chosen if width is None else trains._slack):
            heights, edges = analysis.psth(trains, chosen), analysis.bin_edges(trains, chosen)
            lines[name] = bars(ax, heights, edges, f"C{k}", is_filled)
    ax.set(ylabel="Rate (Hz)")
    ax.update_datalim([(span[0], 0)])  # limits that were set would stop following what is drawn later
    for line in lines.values():
        line.sticky_edges.y.append(0)
    ax.autoscale_view(scalex=False)
    legend(ax, list(lines.values()), list(lines))
    return ax


def round_width(width: float, least: float) -> float:
    """The next of 1, 2, 5, 10, 20 and so on, up or down the scale, which suit times on a decimal grid."""
    wanted = max(width, least) or 1.0
    power = 10.0 ** math.floor(math.log10(wanted))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= wanted * (1 - 1e-9))


def trace(samples: Trace, *, ax: Axes | None = None) -> Axes:
    """A line for each recorded neuron."""
    checks.instance(samples, Trace, "samples", "a trace such as run.traces['cells']['v']")
    ax = axes_for(ax)
    lines = ax.plot(samples.times, samples.values, linewidth=0.8) if samples.ids.size else []
    ax.set(xlabel=_TIME_LABEL, ylabel=literal(f"{samples.variable} ({samples.unit})".removesuffix(" ()")))
    owner = "synapse" if samples.variable == "weight" else "neuron"
    legend(ax, lines, [f"{owner} {index}" for index in samples.ids[: MOST_LABELS + 1]])
    return ax


def overview(run: Run | Spikes, start: float | None = None, stop: float | None = None) -> Figure:
    """A figure of the spikes, rates and first few traces of a run or a recording, from `start` to `stop` in ms."""
    spikes = by_name(run.spikes if isinstance(run, Run) else run)
    whole = (0.0, run.time) if isinstance(run, Run) else _extent(spikes)
    span = (whole[0] if start is None else start, whole[1] if stop is None else stop)
    if span != whole:  # outside its own interval a group is unobserved, not silent
        spikes = {name: each.between(*np.clip(interval(*span), each.start, each.stop)) for name, each in spikes.items()}
    recorded = run.traces if isinstance(run, Run) else {}
    traces = [(name, each) for name, variables in recorded.items() for each in variables.values()][:_MOST_PANELS]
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
    if span[1] > span[0]:
        panels[0].set_xlim(span)
    for ax in panels:
        ax.label_outer()
    return figure
