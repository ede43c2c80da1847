"""Measures of spike trains, whether simulated or recorded. Times are in ms and rates in Hz."""

from .spikes.correlations import correlation, correlograms, lags, sttc
from .spikes.distances import spike_distance, van_rossum, victor_purpura
from .spikes.events import align, spike_triggered_average
from .spikes.intervals import cv, cv2, isi, lv
from .spikes.rates import bin_edges, counts, fano, psth, smoothed_rates, spectrum, synchrony

__all__ = [
    "align",
    "bin_edges",
    "correlation",
    "correlograms",
    "counts",
    "cv",
    "cv2",
    "fano",
    "isi",
    "lags",
    "lv",
    "psth",
    "smoothed_rates",
    "spectrum",
    "spike_distance",
    "spike_triggered_average",
    "sttc",
    "synchrony",
    "van_rossum",
    "victor_purpura",
]
