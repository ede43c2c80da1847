"""The online rule: each row in turn pulls its winner, and the winner's neighbours, toward itself."""

import math

import numpy as np

from fastnn_kernels.barrier import FLAG_STRIDE, make_barrier
from fastnn_kernels.bundle import aligned_zeros
from fastnn_kernels.classical.rows import reorder
from fastnn_kernels.maps.online import Course, learn
from fastnn_kernels.maps.spread import NARROWEST
from fastnn_kernels.maps.wide import WIDE

from ... import machine, team
from ...progress import Progress
from .algebra import panels, unit_rows
from .rows import readable
from .search import METRICS
from .settings import Settings

FEW_ROWS = 16
_WEIGHTS_PER_THREAD = 10_000
"""With fewer, meeting after every row costs more than another thread gives."""
_WEIGHTS_PER_CALL = 2**30
_LARGEST_EXPONENT = 48
"""Scaled to this, squares use the range of float32 best."""


def learn_rows(
    weights: np.ndarray, rows: np.ndarray, rates: np.ndarray, sigmas: np.ndarray, settings: Settings, progress: Progress
) -> tuple[np.ndarray, float]:
    """The weights after these rows, and the sum of the distances at which the rows were won."""
    real, (count, features), metric = weights.dtype, weights.shape, settings.metric
    if metric == "cosine":
        rows = unit_rows(rows)
        rates = rates * (np.nansum(abs(rows), axis=1) > 0)
    low, high = weights.min(axis=0), weights.max(axis=0)
    largest = max(-low.min(), high.max(), -float(np.nanmin(rows)), np.nanmax(rows))
    exponent = 0 if 2**-8 < largest < 2**_LARGEST_EXPONENT else _LARGEST_EXPONENT - math.frexp(largest)[1]
    # Far from the origin small steps would be rounded away. Within a factor of two, subtraction is exact.
    is_far = ((low > 0) & (high / 2 <= low)) | ((high < 0) & (low / 2 >= high))
    origin = np.ldexp(low * (is_far & (metric != "cosine")), exponent)
    placed = readable(_moved(rows.astype(np.result_type(rows, real), copy=False), exponent, origin), real)
    useful = min(weights.size // _WEIGHTS_PER_THREAD, count // WIDE)
    threads = min(machine.thread_count(settings.threads), useful) if useful > 1 else 1
    course = new_course(settings, real, threads)
    course.weights, course.features = panels(_moved(weights, exponent, origin), real), features
    distances, step = np.empty(len(rows)), max(1, _WEIGHTS_PER_CALL // (count * (features + 8)))
    for start in range(0, len(rows), step):
        part = slice(start, start + step)
        course.rows, course.rates, course.distances = placed[part], rates[part], distances[part]
        course.sigmas = np.maximum(sigmas[part], NARROWEST)
        team.in_step(lambda thread: learn(course, thread, METRICS[metric]), course.barrier)
        progress.advance(course.rates.size)
    learnt = course.weights.swapaxes(1, 2).reshape(-1, features)[:count]
    distances = np.ldexp(np.sqrt(distances) if metric == "euclidean" else distances, -exponent)
    return _moved(learnt, -exponent, -np.ldexp(origin, -exponent)), float((distances + (metric == "cosine")).sum())


def _moved(values: np.ndarray, exponent: int, origin: np.ndarray) -> np.ndarray:
    """values * 2^exponent - origin, with no work for ordinary data."""
    values = np.ldexp(values, exponent) if exponent else values
    return values - origin if origin.any() else values


def order_of(rows: int, settings: Settings, seed: int, epoch: int) -> np.ndarray | None:
    """In which an epoch takes so many rows, or None for the order given."""
    if not settings.shuffle or rows == 1:
        return None
    if rows > FEW_ROWS:
        return np.random.default_rng([seed, epoch]).permutation(rows)
    reorder(order := np.arange(rows), seed, epoch)  # making a generator would outlast the learning
    return order


def new_course(settings: Settings, real: np.dtype, threads: int) -> Course:
    """With no weights or rows yet."""
    lattice = settings.lattice
    nodes = np.arange(-(-lattice.size // WIDE) * WIDE)
    x, y = lattice.cells(nodes)
    return Course(
        real,
        gaussian=int(settings.gaussian),
        ids=np.where(nodes < lattice.size, nodes, np.inf).astype(real),
        x=x.astype(real),
        y=y.astype(real),
        row_height_squared=lattice.row_height_squared,
        width=float(lattice.columns) if lattice.toroidal else math.inf,
        height=float(lattice.rows) if lattice.toroidal else math.inf,
        bids=aligned_zeros(2 * threads * FLAG_STRIDE, np.float64),
        barrier=make_barrier(threads),
    )
