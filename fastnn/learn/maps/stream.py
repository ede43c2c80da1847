"""An online map that is fed a few rows at a time. Checking its options anew would outlast the learning many times."""

import math
import operator
import weakref
from typing import Any

import numpy as np

from fastnn_kernels.maps.judge import MOST_SCREENED_FEATURES
from fastnn_kernels.maps.spread import NARROWEST
from fastnn_kernels.maps.stream import learn_few
from fastnn_kernels.maps.wide import WIDE

from .online import FEW_ROWS, new_course, order_of
from .rows import real_type
from .search import METRICS
from .settings import Settings

_FEW_WEIGHTS = 500_000
"""If the rows after the first meet more, laying the weights out in panels pays."""
_streams: weakref.WeakKeyDictionary[Any, "_Stream"] = weakref.WeakKeyDictionary()
"""Kept outside the maps, so that copies and files hold none."""


class _Stream:
    """What lasts from call to call, while a map keeps its options and the form of its weights."""

    def __init__(self, som: Any, options: tuple[Any, ...], form: tuple[Any, ...]) -> None:
        self.options, self.form, self.settings = options, form, Settings(som)
        (rows, columns, features), real = form
        self.is_usable = self.settings.shape in (None, (rows, columns)) and features <= MOST_SCREENED_FEATURES
        if self.is_usable:
            self.settings.lay_out((rows, columns))
            self.course = course = new_course(self.settings, real, 1)
            course.weights, course.rates, course.sigmas = np.empty(WIDE, real), np.empty(FEW_ROWS), np.empty(FEW_ROWS)
            self.room, self.metric = np.empty((FEW_ROWS, 1)), METRICS[self.settings.metric]


def learn(som: Any, options: tuple[Any, ...], rows: np.ndarray) -> bool:
    """Do a `partial_fit`. Or change nothing and return False, where that takes a `Training`."""
    state, count = vars(som), len(rows)
    weights = state["weights_"]
    is_few = count <= FEW_ROWS and (count - 1) * weights.size <= _FEW_WEIGHTS
    if not is_few or state["algorithm"] != "online" or "_schedule_done" not in state:
        return False
    stream, form = _streams.get(som), (weights.shape, real := real_type(weights, rows))
    if not (stream and stream.form == form and all(map(operator.is_, stream.options, options))):
        stream = _streams[som] = _Stream(som, options, form)
    if not stream.is_usable:
        return False
    settings, course = stream.settings, stream.course
    steps = settings.streamed_steps(count)
    first = state["_schedule_done"] * (steps / settings.epochs)
    for row in range(count):
        course.rates[row], sigma = settings.rate.at(first + row, steps), settings.sigma.at(first + row, steps)
        course.sigmas[row] = max(sigma, NARROWEST)
    order = order_of(count, settings, state["_seed"], state["n_iter_"])
    taken = (rows if order is None else rows.take(order, 0)).astype(real, "C")
    learnt, nodes = weights.astype(real, "C"), np.empty((count, 1), np.int64)
    loss = learn_few(course, taken, learnt.reshape(-1, rows.shape[1]), nodes, stream.metric, stream.room)
    if math.isnan(loss):
        return False
    state["weights_"], state["labels_"] = learnt, nodes.ravel() if order is None else nodes.ravel()[order.argsort()]
    state["_schedule_done"] += count * settings.epochs / steps
    state["n_iter_"] += 1
    state["loss_curve_"].append(loss / count)
    state["sigma_curve_"].append(sigma)
    return True
