"""Measures of spike counts in bins.

Bins begin at the trains' start and are [a, b), with the last one closed. A leftover shorter than a bin is left out.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from fastnn_kernels.spikes import bins as kernels
from fastnn_kernels.spikes.bins import Bins
from fastnn_kernels.spikes.layouts import Trains

from .. import checks, team
from . import bundles
from .ordering import in_parts, parts_for
from .trains import SpikeTrains, checked

_REMEDY = "Use a larger width, fewer trains or a shorter interval."
_GAUSSIAN_REACH = 5
_EXPONENTIAL_REACH = 25
_PRODUCTS_PER_FOURIER_SAMPLE = 150
"""Adding up shapes is quicker than a Fourier transform while it takes fewer products for each bin than this."""
_SAMPLES_AT_ONCE = 2**18


class Spectrum(NamedTuple):
    frequencies: np.ndarray
    """In Hz."""
    power: np.ndarray
    """One-sided, in Hz² per Hz."""


def bin_edges(trains: SpikeTrains, width: float) -> np.ndarray:
    """The edges in ms of the bins that every measure uses for this `width`."""
    bins = bundles.bins_of(checked(trains), width)
    bundles.require_room(2 * bins.count, f"A list of {bins.count:,} bins", _REMEDY)
    return bins.start + bins.width * np.arange(bins.count + 1)


def counts(trains: SpikeTrains, width: float) -> np.ndarray:
    """The spikes in each bin of `width` ms, as (trains, bins)."""
    bins = bundles.bins_of(checked(trains), width)
    result = bundles.zeros((len(trains), bins.count), "A table of counts", _REMEDY, np.int64)
    count = functools.partial(kernels.count_each, bundles.grouped(trains), bins, result)
    team.in_pieces(count, len(trains), 1e-9 * (trains.total + result.size))
    return result


def psth(trains: SpikeTrains, width: float) -> np.ndarray:
    """The mean rate of the trains in Hz, in each bin of `width` ms. The trains may be trials or neurons."""
    bins = bundles.bins_of(checked(trains), width)
    return total_counts(trains, bins) * (1000 / bins.width / (trains.size or math.nan))


def total_counts(trains: SpikeTrains, bins: Bins) -> np.ndarray:
    """The spikes of all trains in each bin."""
    parts = parts_for(trains.total, bins.count)
    totals = bundles.zeros((parts, bins.count + 1), "A histogram", _REMEDY, np.int64)
    for window in trains._windows():
        times = window._any_times
        in_parts(functools.partial(kernels.count_together, times, bins, totals), times.size, parts)
    return (totals.sum(axis=0) if parts > 1 else totals[0])[:-1]


def count_moments(spikes: Trains, bins: Bins) -> np.ndarray:
    """The mean and the variance of each train's counts as two rows, without a table of them."""
    moments = np.empty((2, size := spikes.bounds.size - 1))
    team.in_pieces(functools.partial(kernels.count_moments, spikes, bins, moments), size, 1e-9 * spikes.times.size)
    return moments


def fano(trains: SpikeTrains, width: float | None = None) -> Any:
    """The variance of spike counts over their mean; NaN without spikes.

    Without `width` it is one number, across the trains, which are usually trials. With it there is one for each
    train, across its bins.
    """
    if width is None:
        totals = checked(trains).counts()
        return float(totals.var() / totals.mean()) if totals.any() else math.nan
    means, variances = count_moments(bundles.grouped(checked(trains)), bundles.bins_of(trains, width))
    return variances / np.where(means > 0, means, np.nan)


def synchrony(trains: SpikeTrains, width: float) -> float:
    """Golomb's chi, on counts in bins of `width` ms: the root of the mean train's variance over the mean variance.

    It is 1 for identical trains, about 1 / sqrt(n) for n independent ones, and NaN if no train's counts vary.
    """
    bins = bundles.bins_of(checked(trains), width)
    variances = count_moments(bundles.grouped(trains), bins)[1]
    return math.sqrt(total_counts(trains, bins).var() / len(trains) / variances.sum()) if variances.any() else math.nan


def smoothed_rates(
    trains: SpikeTrains, sigma: float, *, width: float = 1.0, kernel: str = "gaussian", correct_edges: bool = False
) -> np.ndarray:
    """Each train's rate in Hz, as (trains, bins): its counts in bins of `width` ms, convolved with a kernel.

    `sigma` is the standard deviation in ms of the "gaussian", or the time constant of the causal "exponential". Near
    the ends of the interval part of the kernel is lost, unless `correct_edges` makes up for it.
    """
    bins = bundles.bins_of(checked(trains), width)
    shape, lead, area = _shape(kernel, checks.number(sigma, "sigma", checks.POSITIVE), bins)
    checks.flag(correct_edges, "correct_edges")
    rates = bundles.zeros((len(trains), bins.count), "A table of rates", _REMEDY)
    spikes, products = bundles.grouped(trains), min(trains.total, rates.size) * shape.size
    if products <= _PRODUCTS_PER_FOURIER_SAMPLE * rates.size:
        job = kernels.Smoothing(shape=shape, lead=lead, rates=rates)
        seconds = 1e-10 * products + 1e-9 * rates.size
        team.in_pieces(functools.partial(kernels.smooth, spikes, bins, job), len(trains), seconds)
    else:
        from scipy import fft

        length = fft.next_fast_len(bins.count + shape.size, real=True)
        response, job = fft.rfft(shape, length), kernels.Smoothing(shape=np.ones(1), rates=rates)

        def convolve(first: int, last: int) -> None:
            kernels.smooth(spikes, bins, job, first, last)
            whole = fft.irfft(fft.rfft(rates[first:last], length) * response, length)
            np.maximum(whole[:, lead : lead + bins.count], 0, out=rates[first:last])

        team.in_pieces(convolve, len(trains), 2e-8 * len(trains) * length)
    if correct_edges:
        reached, ends = np.concatenate([[0], np.cumsum(shape)]), np.arange(bins.count) + lead + 1
        rates *= area / (reached.take(ends, mode="clip") - reached.take(ends - bins.count, mode="clip"))
    return rates


def _shape(kernel: str, sigma: float, bins: Bins) -> tuple[np.ndarray, int, float]:
    """One spike's rate in the bins around it, how many of them lie before it, and their sum if nothing were cut."""
    scale, area = sigma / bins.width, 1000 / bins.width
    if scale < 1:
        raise ValueError(f"sigma={sigma:g} ms is less than width={bins.width:g} ms; use width={sigma / 5:g}, say.")
    if checks.one_of(kernel, ("gaussian", "exponential"), "kernel") == "exponential":
        steps = np.arange(min(math.ceil(_EXPONENTIAL_REACH * scale), bins.count))
        return area * -math.expm1(-1 / scale) * np.exp(-steps / scale), 0, area
    lead = min(math.ceil(_GAUSSIAN_REACH * scale - 1e-9), bins.count)
    return area / scale / math.sqrt(2 * math.pi) * np.exp(-0.5 * (np.arange(-lead, lead + 1) / scale) ** 2), lead, area


def spectrum(trains: SpikeTrains, width: float = 1.0, *, segment: float | None = None) -> Spectrum:
    """The power spectrum of `psth(trains, width)` by Welch's method, in Hann windows that overlap by half.

    A window lasts `segment` ms: by default 1,000, or the whole interval if that is shorter.
    """
    rate = psth(trains, width)
    if segment is None:
        length = min(max(round(1000 / width), 2), rate.size)
    else:
        length = round(checks.number(segment, "segment", checks.POSITIVE) / width)
    if not 2 <= length <= rate.size:
        raise ValueError(
            f"spectrum: segment={length * width:g} ms must hold two bins of width={width:g} ms, and fit the trains' "
            f"{trains.stop - trains.start:g} ms; change one of them."
        )
    # scipy.signal.welch gives the same, but takes several times as long, and most of a second to import.
    taper = np.hanning(length + 1)[:-1]
    segments = np.lib.stride_tricks.sliding_window_view(rate, length)[:: length - length // 2]
    power, step = np.zeros(length // 2 + 1), max(1, _SAMPLES_AT_ONCE // length)
    for first in range(0, len(segments), step):
        some = segments[first : first + step]
        amplitudes = np.fft.rfft((some - some.mean(axis=1, keepdims=True)) * taper)
        power += (amplitudes.real**2 + amplitudes.imag**2).sum(axis=0)
    power[1 : (length + 1) // 2] *= 2
    return Spectrum(np.fft.rfftfreq(length, width / 1000), power * (width / 1000 / len(segments) / (taper @ taper)))
