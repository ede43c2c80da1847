"""Histograms of the time between spikes."""

import math

import numpy as np
from matplotlib.axes import Axes

from .. import analysis, checks
from ..spikes.trains import SpikeTrains, checked
from .axes import axes_for, bars, legend, literal
from .spikes import Spikes, by_name, round_width

_MOST_BINS = 100
_SHOWN_SHARE = 0.99


def intervals(
    spikes: Spikes, width: float | None = None, *, longest: float | None = None, ax: Axes | None = None
) -> Axes:
    """A histogram of the intervals, in bins of `width` ms up to `longest`, which by default shows 99% of them.

    Several populations are compared in percent.
    """
    groups = by_name(spikes)
    compares = len(groups) > 1
    pooled = {name: np.concatenate([np.empty(0), *analysis.isi(trains)]) for name, trains in groups.items()}
    if longest is None:
        longest = max((float(np.quantile(each, _SHOWN_SHARE)) for each in pooled.values() if each.size), default=0) or 1
    longest = checks.number(longest, "longest", checks.POSITIVE)
    width = round_width(longest / _MOST_BINS, 0) if width is None else checks.number(width, "width", checks.POSITIVE)
    ax, lines, stop = axes_for(ax), [], math.ceil(longest / width) * width
    for k, (name, each) in enumerate(pooled.items()):
        # As the spikes of one train, intervals get the same exact edges as any other bins.
        slack = groups[name]._slack
        kept = each[each <= stop + slack]
        train = SpikeTrains._grouped(np.array([0, kept.size]), kept, 0.0, stop, np.arange(1), slack)
        heights = analysis.counts(train, width)[0] * (100 / max(each.size, 1) if compares else 1)
        lines.append(bars(ax, heights, analysis.bin_edges(train, width), f"C{k}", is_filled=not compares))
    ax.set(xlabel="Interval (ms)", ylabel=f"Intervals per {width:g} ms" + " (%)" * compares, xlim=(0, stop))
    legend(ax, lines, list(groups))
    return ax


def correlogram(
    trains: SpikeTrains,
    width: float = 1.0,
    window: float = 50.0,
    *,
    pair: tuple[int, int] | None = None,
    other: SpikeTrains | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The correlogram of the two trains at the positions in `pair`; the second is from `other`, if that is given.

    By default it is that of the first two trains, or a lone train's autocorrelogram, or the first of each.
    """
    columns = checked(trains) if other is None else checked(other, "other")
    positions = checks.indices((0, int(other is None and len(trains) > 1)) if pair is None else pair, "pair")
    if positions.size != 2:
        raise ValueError(f"pair={pair!r} must be the positions of two trains, such as (0, 1).")
    first, second = checked(trains)[positions[:1]], columns[positions[1:]]
    is_auto = other is None and positions[0] == positions[1]
    counts, lags = (
        analysis.correlograms(first, width, window, other=None if is_auto else second),
        analysis.lags(width, window),
    )
    ax, edges = axes_for(ax), np.append(lags, lags[-1] + width) - width / 2
    bars(ax, counts[0, 0], edges)
    lag = "Lag" if is_auto else f"Lag of train {second.labels[0]} behind {first.labels[0]}"
    ax.set(xlabel=literal(f"{lag} (ms)"), ylabel=f"Pairs of spikes per {width:g} ms", xlim=(edges[0], edges[-1]))
    return ax
