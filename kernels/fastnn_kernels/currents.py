"""The stages that inject currents, and that give models their noise."""

import math
from typing import Any

from . import maths
from .bundle import Bundle, Reals
from .jit import inner
from .lanes import convert, fma, halves, joined, single, store
from .philox import word_lanes
from .spans import SPAN, WORD_RANGE, Spans, load_span


class Injection(Bundle):
    """A current that is redrawn every so many steps as mean + decay * (level - mean) + kick * a standard normal."""

    spans: Spans
    level: Reals
    every: int
    """0 for a current that is not random."""
    mean: Reals
    std: Reals
    decay: Reals
    kick: Reals


@inner
def _shares(spans: Spans, span: int, step: int) -> Any:
    return fma(single(word_lanes(spans.key, spans.slots[span] >> 2, step)), 1 / WORD_RANGE, 0.5 / WORD_RANGE)


@inner
def _normals(spans: Spans, span: int, step: int) -> Any:
    """By Box and Muller, in float32 whatever the network's precision."""
    first, second = halves(_shares(spans, span, step))
    radius, angle = maths.sqrt(maths.log(first) * -2.0), second * (2 * math.pi)
    return convert(spans.state, joined(radius * maths.cos(angle), radius * maths.sin(angle)))


def inject(current: Injection, step: int) -> None:
    spans = current.spans
    if not spans.start < step <= spans.stop:
        return
    state, levels, elapsed = spans.state, current.level, step - 1 - spans.start
    is_due = current.every > 0 and elapsed % current.every == 0
    for span in range(spans.slots.size):
        entry, address = span * SPAN, spans.addresses[span]
        level = load_span(levels, entry)
        if is_due:
            mean, normals = load_span(current.mean, entry), _normals(spans, span, step)
            if elapsed:
                level = fma(
                    load_span(current.kick, entry), normals, fma(load_span(current.decay, entry), level - mean, mean)
                )
            else:
                level = fma(load_span(current.std, entry), normals, mean)
            store(levels, entry, level)
        store(state, address, load_span(state, address) + level)


def fill_normal(spans: Spans, step: int) -> None:
    for span in range(spans.slots.size):
        store(spans.state, spans.addresses[span], _normals(spans, span, step))


def fill_uniform(spans: Spans, step: int) -> None:
    for span in range(spans.slots.size):
        store(spans.state, spans.addresses[span], convert(spans.state, _shares(spans, span, step)))
