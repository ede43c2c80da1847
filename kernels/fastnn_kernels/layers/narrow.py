"""A layer whose few units would fill little of a strip. It has its inputs along the lanes instead."""

import math
from typing import Any

from ..jit import inner
from ..lanes import fma, select, splat, store
from .strips import View, add_fours, add_pairs, load_strip, shifted, strip_width, transpose
from .structures import Layer, Turn, Worker
from .units import slope


@inner
def weigh_turned(
    out: View, biases: Any, source: View, floor: float, weights: View, shape: tuple[int, int, int]
) -> None:
    """out = biases + max(source, floor) weights, where `shape` has the rows, the inputs and the units (at most 8).

    `weights` has a row for each unit, with zeros up to whole strips and an even number of units.
    """
    (rows, inputs, units), values, width = shape, weights.values, strip_width(weights.values)
    zeros, floors, unit = splat(biases, 0), splat(biases, floor), weights.row_step
    for row in range(rows):
        a = b = c = d = e = f = g = h = zeros
        for strip in range((inputs + width - 1) // width):
            x, at = load_strip(source.values, shifted(source, row, strip).at), shifted(weights, 0, strip).at
            x = select(x < floors, floors, x)
            a, b = fma(x, load_strip(values, at), a), fma(x, load_strip(values, at + unit), b)
            if units > 2:
                c, d = fma(x, load_strip(values, at + 2 * unit), c), fma(x, load_strip(values, at + 3 * unit), d)
            if units > 4:
                e, f = fma(x, load_strip(values, at + 4 * unit), e), fma(x, load_strip(values, at + 5 * unit), f)
            if units > 6:
                g, h = fma(x, load_strip(values, at + 6 * unit), g), fma(x, load_strip(values, at + 7 * unit), h)
        upper = add_pairs(add_pairs(e, f), add_pairs(g, h)) if units > 4 else zeros
        sums = add_fours(add_pairs(add_pairs(a, b), add_pairs(c, d)), upper)
        store(out.values, shifted(out, row, 0).at, (add_fours(sums, zeros) if width > 8 else sums) + biases)


@inner
def weigh_narrow(layer: Layer, turn: Turn) -> None:
    """Put the weighted sums in `outputs`."""
    row, width = turn.first_row, strip_width(layer.source)
    out = View(layer.outputs, row * layer.stride, layer.stride, width)
    source = View(layer.source, row * layer.source_stride, layer.source_stride, width)
    weights = View(layer.transposed, 0, width, layer.transposed_pitch)
    biases = load_strip(layer.weights, layer.pitch - width)
    weigh_turned(out, biases, source, -math.inf, weights, (turn.rows, layer.inputs, layer.units))


@inner
def _pass_pair(x: Any, deltas: View, weights: View, unit: int, sums: tuple[Any, Any], sent: Any) -> Any:
    """Add one row to two units' gradients, and those units to what the row sends back."""
    first, second = deltas.values[deltas.at + unit], deltas.values[deltas.at + unit + 1]
    at, width = weights.at + unit * weights.step, weights.step
    sent = fma(load_strip(weights.values, at + width), second, fma(load_strip(weights.values, at), first, sent))
    return (fma(x, first, sums[0]), fma(x, second, sums[1])), sent


@inner
def _keep(layer: Layer, turn: Turn, at: int, sums: Any) -> None:
    """Add a strip to the slice's gradient."""
    at += turn.slice * layer.weights.size
    store(layer.gradient, at, sums if turn.opens else sums + load_strip(layer.gradient, at))


@inner
def pass_back_narrow(worker: Worker, layer: Layer, activation_below: int, turn: Turn) -> None:
    """Sum the gradient, and leave the derivatives by the weighted sums of the layer below in `source_deltas`."""
    source, below, deltas, square = layer.source, layer.source_deltas, layer.deltas, worker.scratch
    rows, width = range(turn.first_row, turn.first_row + turn.rows), strip_width(source)
    zeros, units = splat(load_strip(square, 0), 0), layer.units
    stride, source_stride = layer.stride, layer.source_stride
    for unit in range(width):
        store(square, unit * width, zeros)
    for strip in range((layer.inputs + width - 1) // width):
        weights = View(layer.transposed, strip * layer.transposed_pitch, 0, width)
        a = b = c = d = zeros, zeros
        for row in rows:
            to, by = row * source_stride + strip * width, View(deltas, row * stride, 0, 0)
            x = load_strip(source, to)
            a, sent = _pass_pair(x, by, weights, 0, a, zeros)
            if units > 2:
                b, sent = _pass_pair(x, by, weights, 2, b, sent)
            if units > 4:
                c, sent = _pass_pair(x, by, weights, 4, c, sent)
            if units > 6:
                d, sent = _pass_pair(x, by, weights, 6, d, sent)
            store(below, to, sent * slope(activation_below, x))
        for unit, sums in enumerate(a + b + c + d):
            store(square, unit * width, sums)
        transpose(View(square, 0, width, 0), View(square, width * width, width, 0))
        for k in range(width):
            _keep(layer, turn, (strip * width + k) * width, load_strip(square, (width + k) * width))
    biases = zeros
    for row in rows:
        biases = biases + load_strip(deltas, row * stride)
    _keep(layer, turn, layer.pitch - width, biases)
