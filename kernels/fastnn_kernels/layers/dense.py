"""A fully connected layer: forward, backward, and learning."""

from ..jit import inner
from ..lanes import store
from .optimisers import rows_of_block, update, weight_blocks
from .products import multiply
from .strips import PANEL, View, load_strip, shifted, strip_width
from .structures import BLOCK, IDENTITY, Layer, Region, Worker
from .units import response, slope


@inner
def part_of(count: int, part: int, parts: int) -> tuple[int, int]:
    return (0, count) if parts == 1 else (count * part // parts, count * (part + 1) // parts)


@inner
def own_region(worker: Worker, layer: Layer, rows: int) -> Region:
    share = layer.shares[worker.index]
    first, stop = part_of(rows, share.part, share.parts)
    return Region(first, stop, share.first_strip, share.stop_strip)


@inner
def weigh(worker: Worker, layer: Layer, region: Region) -> None:
    """Put the weighted sums in `outputs`. A layer without biases adds to what is there."""
    row, strip, width = region.first_row, region.first_strip, strip_width(layer.weights)
    out = shifted(View(layer.outputs, 0, layer.stride, width), row, strip)
    biases = View(layer.weights, (strip + 1) * layer.pitch - width, 0, layer.pitch)
    source = View(layer.source, row * layer.source_stride, layer.source_stride, 1)
    weights = View(layer.weights, strip * layer.pitch, width, layer.pitch)
    shape = region.stop_row - row, layer.inputs, region.stop_strip - strip
    multiply(worker.product, out, biases if layer.has_bias else out, source, weights, shape)


@inner
def activate(layer: Layer, region: Region) -> None:
    outputs, stride, activation, width = layer.outputs, layer.stride, layer.activation, strip_width(layer.outputs)
    if activation != IDENTITY:
        for row in range(region.first_row, region.stop_row):
            for strip in range(region.first_strip, region.stop_strip):
                at = row * stride + strip * width
                store(outputs, at, response(activation, load_strip(outputs, at)))


@inner
def send_back(worker: Worker, layer: Layer, region: Region) -> None:
    """Put the loss's derivatives by a region of the layer's source in `source_deltas`."""
    row, strip, width = region.first_row, region.first_strip, strip_width(layer.weights)
    out = shifted(View(layer.source_deltas, 0, layer.source_stride, width), row, strip)
    deltas = View(layer.deltas, row * layer.stride, layer.stride, 1)
    weights = View(layer.transposed, strip * layer.transposed_pitch, width, layer.transposed_pitch)
    shape = region.stop_row - row, layer.units, region.stop_strip - strip
    multiply(worker.product, out, View(worker.zeros, 0, 0, 0), deltas, weights, shape)


@inner
def apply_slopes(layer: Layer, region: Region) -> None:
    """Turn derivatives by the outputs into derivatives by the weighted sums."""
    outputs, deltas, stride, activation = layer.outputs, layer.deltas, layer.stride, layer.activation
    for row in range(region.first_row, region.stop_row):
        for strip in range(region.first_strip, region.stop_strip):
            at = row * stride + strip * strip_width(outputs)
            store(deltas, at, load_strip(deltas, at) * slope(activation, load_strip(outputs, at)))


@inner
def learn(worker: Worker, layer: Layer, rows: int, opens: bool, closes: bool) -> None:
    """Sum this thread's share of the gradient over the rows, and take a step if they close the batch."""
    share, width, blocks = layer.shares[worker.index], strip_width(layer.weights), weight_blocks(layer)
    first_block, stop_block = part_of(blocks, share.part, share.parts)
    stop_block += layer.has_bias and stop_block == blocks
    fresh = View(worker.scratch, 0, width, BLOCK * width)
    for strip in range(share.first_strip, share.stop_strip, PANEL):
        strips = min(PANEL, share.stop_strip - strip)
        deltas = View(layer.deltas, strip * width, layer.stride, width)
        for block in range(first_block, stop_block):
            first, count = rows_of_block(layer, block)
            so_far = View(layer.gradient, strip * layer.pitch + first * width, width, layer.pitch)
            inputs = View(layer.source, first, 1, layer.source_stride) if block < blocks else View(worker.ones, 0, 0, 0)
            start = View(worker.zeros, 0, 0, 0) if opens else so_far
            multiply(worker.product, fresh if closes else so_far, start, inputs, deltas, (count, rows, strips))
            for k in range(strips if closes else 0):
                update(worker.optimiser, layer, strip + k, block, worker.scratch, k * fresh.step)
