"""How often trains fire together."""

import contextlib
import functools
import math
from collections.abc import Iterator

import numpy as np

from fastnn_kernels.bundle import aligned_zeros
from fastnn_kernels.spikes import coincidences as kernels
from fastnn_kernels.spikes.bins import Bins
from fastnn_kernels.spikes.layouts import Trains

from .. import checks, team
from . import bundles, pairs
from .rates import count_moments
from .trains import SpikeTrains, shared_interval

_SECONDS_PER_SEARCH = 1e-8
_SECONDS_PER_NEIGHBOUR = 1e-9
_SECONDS_PER_DENSE_PRODUCT = 1e-11
_SECONDS_PER_DENSE_COUNT = 5e-10
_DENSE_COUNTS_AT_ONCE = 2**18
_FEWEST_DENSE_BINS = 128
_FEW_PRODUCTS = 2**12
_MOST_BINS_TO_MULTIPLY_TWICE = 200
"""With so few, working out both halves of a symmetric matrix is quicker than mirroring one."""
_CELLS_TO_SPARE = 2**16
"""With more bins than this, and few spikes for them, several bins share a cell, so that memory follows the spikes."""


def correlation(trains: SpikeTrains, width: float, *, other: SpikeTrains | None = None) -> np.ndarray:
    """Pearson's coefficient of the counts in bins of `width` ms, for each pair; NaN where counts do not vary."""
    rows, columns = pairs.both_sides(trains, other)
    if other is not None:
        shared_interval([rows, columns], "correlation")
    bins = bundles.bins_of(rows if other is None else max(rows, columns, key=lambda each: each._slack), width)
    result = pairs.matrix(rows, columns)
    if not result.size:
        return result
    own = bundles.grouped(rows)
    others, moments = own if rows is columns else bundles.grouped(columns), count_moments(own, bins)
    both = moments, moments if others is own else count_moments(others, bins)
    per_bin = _SECONDS_PER_DENSE_PRODUCT * result.size + _SECONDS_PER_DENSE_COUNT * sum(result.shape)
    if not _multiply_sparse(own, others, bins, result, within=per_bin * bins.count):
        narrows = result.size > _FEW_PRODUCTS and all(_is_exact_in_float32(each, bins) for each in both)
        with _in_float32(result) if narrows else contextlib.nullcontext(result) as products:
            _multiply_dense(own, others, bins, products)
    for each in both[: 1 + (others is not own)]:
        np.sqrt(each[1], out=each[1])
    finish = functools.partial(kernels.products_to_correlations, result, *both, bins.count, other is None)
    team.in_pieces(finish, len(result), 1e-9 * result.size)
    return result


def _cells(trains: Trains, bins: Bins, shift: int) -> kernels.Cells:
    cells = kernels.Cells(bins=bins, shift=shift, starts=np.zeros((bins.count >> shift) + 2, np.int64))
    cells.entries = np.empty(trains.times.size, np.int64)
    kernels.fill_cells(trains, cells)
    return cells


def _multiply_sparse(rows: Trains, columns: Trains, bins: Bins, out: np.ndarray, within: float) -> bool:
    """Visit the pairs of spikes that share a bin, if that seems possible `within` these seconds."""
    own, others = rows.times.size, columns.times.size
    seconds = _SECONDS_PER_SEARCH * own
    if seconds + _SECONDS_PER_NEIGHBOUR * own * others / (bins.count + 1) > within:
        return False
    cells = _cells(columns, bins, shift=(bins.count // max(_CELLS_TO_SPARE, others // 2)).bit_length())
    sizes = cells.starts[1:] - cells.starts[:-1]  # bursts make for far more pairs than the mean rates suggest
    seconds += _SECONDS_PER_NEIGHBOUR * float(sizes @ sizes) * own / max(others, 1)
    if seconds > within:
        return False

    def multiply(first: int, last: int) -> None:
        kernels.multiply_counts(rows, cells, aligned_zeros(out.shape[1], np.int64), out, first, last)

    team.in_pieces(multiply, len(out), seconds)
    return True


def _is_exact_in_float32(moments: np.ndarray, bins: Bins) -> bool:
    """No product exceeds the largest sum of a train's squared counts."""
    return bool((moments[0] ** 2 + moments[1]).max() * bins.count < 2**23)


@contextlib.contextmanager
def _in_float32(zeros: np.ndarray) -> Iterator[np.ndarray]:
    """A float32 matrix in the first half of a float64 one's memory, which is widened in place from the end."""
    wide = zeros.reshape(-1)
    narrow, end = wide.view(np.float32), wide.size
    yield narrow[:end].reshape(zeros.shape)
    while end > _FEW_PRODUCTS:
        begin = (end + 1) // 2  # so that source and target do not overlap
        wide[begin:end], end = narrow[begin:end], begin
    wide[:end] = narrow[:end].copy()


def _multiply_dense(rows: Trains, columns: Trains, bins: Bins, out: np.ndarray) -> None:
    """Add up the products of a few bins' tables of counts at a time, in place. Whole numbers add up exactly."""
    from scipy.linalg import blas

    syrk, gemm = blas.get_blas_funcs(("syrk", "gemm"), dtype=out.dtype)
    step = max(_FEWEST_DENSE_BINS, _DENSE_COUNTS_AT_ONCE // sum(out.shape))

    def tables(spikes: Trains) -> Iterator[np.ndarray]:
        cursors = spikes.bounds[:-1].copy()
        for first in range(0, bins.count, step):
            counts = np.zeros((cursors.size, min(step, bins.count - first)), out.dtype)
            kernels.tabulate(spikes, bins, cursors, first, counts)
            yield counts.T

    if rows is columns and bins.count > _MOST_BINS_TO_MULTIPLY_TWICE:
        for table in tables(rows):
            syrk(1.0, table, 1.0, out.T, trans=True, overwrite_c=True)
        kernels.add_transpose(out)
        np.fill_diagonal(out, out.diagonal() / 2)
    else:
        own_tables = tables(rows)
        both = (
            ((each, each) for each in own_tables) if rows is columns else zip(own_tables, tables(columns), strict=True)
        )
        for k, (own, others) in enumerate(both):
            gemm(1.0, others, own, float(k > 0), out.T, trans_a=True, overwrite_c=True)


def _lag_bins(width: float, window: float, slack: float) -> Bins:
    width = bundles.checked_width(width, slack)
    reach = math.floor(checks.number(window, "window", checks.NON_NEGATIVE) / width + 1e-9)
    bundles.require_room(2 * reach, f"window={window:g} ms in bins of width={width:g} ms", "Use fewer bins.")
    return Bins(start=-(reach + 0.5) * width, width=width, count=2 * reach + 1, slack=slack)


def lags(width: float, window: float) -> np.ndarray:
    """The centres in ms of a correlogram's bins: the multiples of `width` from -`window` to `window`."""
    bins = _lag_bins(width, window, 0.0)
    return bins.width * (np.arange(bins.count) - bins.count // 2)


def correlograms(trains: SpikeTrains, width: float, window: float, *, other: SpikeTrains | None = None) -> np.ndarray:
    """Counts of pairs of spikes as (trains, trains, lags), in bins of `width` ms centred on `lags(width, window)`.

    At `[i, j]`, a positive lag means that j fires after i. Without `other`, no spike is paired with itself.
    """
    rows, columns = pairs.both_sides(trains, other)
    bins = _lag_bins(width, window, max(rows._slack, columns._slack))
    remedy = "Use fewer trains, a larger width or a shorter window."
    result = bundles.zeros((len(rows), len(columns), bins.count), "A table of correlograms", remedy, np.int64)
    job = kernels.Correlograms(lags=bins, columns=len(columns), counts=result)
    stream = bundles.searchable(columns.times, columns.ids)
    seconds = _search_seconds(rows, columns, -2 * bins.start) + 1e-9 * result.size
    team.in_pieces(functools.partial(kernels.count_lags, bundles.grouped(rows), stream, job), len(rows), seconds)
    if other is None:
        own = np.arange(len(rows))
        result[own, own, bins.count // 2] -= rows.counts()
    return result


def sttc(trains: SpikeTrains, window: float, *, other: SpikeTrains | None = None) -> np.ndarray:
    """The spike time tiling coefficient (Cutts and Eglen 2014) of each pair; NaN for a silent train.

    Two spikes are near if they are at most `window` ms apart.
    """
    rows, columns = pairs.both_sides(trains, other)
    start, stop = pairs.lasting_interval(rows, columns, "sttc")
    settings = {"start": start, "stop": stop, "slack": max(rows._slack, columns._slack)}
    settings["window"] = checks.number(window, "window", checks.POSITIVE)
    result = pairs.matrix(rows, columns)
    _add_halves(rows, columns, settings, result)
    if other is None:
        kernels.add_transpose(result)
    else:
        _add_halves(columns, rows, settings, result.T)
    return result


def _add_halves(rows: SpikeTrains, columns: SpikeTrains, settings: dict[str, float], result: np.ndarray) -> None:
    spikes, stream, totals = bundles.grouped(rows), bundles.searchable(columns.times, columns.ids), columns.counts()

    def add(first: int, last: int) -> None:
        job = kernels.Tiling(totals=totals, inside=aligned_zeros(totals.size, np.int64), **settings)
        kernels.add_tiling_halves(spikes, stream, job, result, first, last)

    most = _SECONDS_PER_SEARCH * rows.total + _SECONDS_PER_NEIGHBOUR * len(rows) * columns.total
    team.in_pieces(
        add, len(rows), min(most, _search_seconds(rows, columns, 2 * settings["window"])) + 2e-9 * result.size
    )


def _search_seconds(rows: SpikeTrains, columns: SpikeTrains, span: float) -> float:
    """A guess at the time to visit, for each spike of the rows, the columns' spikes in `span` ms around it."""
    neighbours = columns.total * span / max(columns.stop - columns.start, span)
    return rows.total * (_SECONDS_PER_SEARCH + _SECONDS_PER_NEIGHBOUR * neighbours)
