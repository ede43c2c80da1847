"""A fully connected layer: forward, backward, and learning."""

from ..jit import inner
from ..lanes import bits, store
from .optimisers import rows_of_block, update, weight_blocks
from .products import multiply, plain
from .strips import View, load_strip, shifted, strip_width
from .structures import BLOCK, BLOCK_STRIPS, Factor, Layer, Region, Worker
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
def ones(worker: Worker) -> Factor:
    """A row of ones, of any length."""
    return Factor(worker.ones, 0, 0, worker.product.no_picks, 0, True)


@inner
def weigh(worker: Worker, layer: Layer, region: Region) -> None:
    """Put the weighted sums in `outputs`. A layer without biases adds to what is there."""
    row, strip, width = region.first_row, region.first_strip, strip_width(layer.weights)
    out = shifted(View(layer.outputs, 0, layer.stride, width), row, strip)
    biases = View(layer.weights, (strip + 1) * layer.pitch - width, 0, layer.pitch)
    at = 0 if layer.picks.size else row * layer.source_stride
    source = Factor(layer.source, at, layer.source_stride, layer.picks, worker.position + row, False)
    weights = View(layer.weights, strip * layer.pitch, width, layer.pitch)
    shape = region.stop_row - row, layer.inputs, region.stop_strip - strip
    multiply(worker.product, out, biases if layer.has_bias else out, source, weights, shape)


@inner
def weigh_blocks(worker: Worker, layer: Layer, rows: int) -> None:
    """Fill `partial_sums` for the inputs whose weights this thread updates, so that neither leave its cache."""
    share, width, blocks = layer.shares[worker.index], strip_width(layer.weights), weight_blocks(layer)
    first_block, stop_block = part_of(blocks, share.part, share.parts)
    for block in range(first_block, stop_block):
        first, count = rows_of_block(layer, block)
        out = View(layer.partial_sums, block * layer.outputs.size + share.first_strip * width, layer.stride, width)
        weights = View(layer.weights, share.first_strip * layer.pitch + first * width, width, layer.pitch)
        biases = View(layer.weights, (share.first_strip + 1) * layer.pitch - width, 0, layer.pitch)
        start = biases if block == blocks - 1 else View(worker.zeros, 0, 0, 0)
        source = plain(worker.product, layer.source, first, layer.source_stride)
        multiply(worker.product, out, start, source, weights, (rows, count, share.stop_strip - share.first_strip))


@inner
def add_blocks(layer: Layer, first_row: int, stop_row: int) -> None:
    partial_sums, outputs, blocks = layer.partial_sums, layer.outputs, weight_blocks(layer)
    for at in range(first_row * layer.stride, stop_row * layer.stride, strip_width(outputs)):
        sums = load_strip(partial_sums, at)
        for block in range(1, blocks):
            sums = sums + load_strip(partial_sums, block * outputs.size + at)
        store(outputs, at, sums)


@inner
def activate(layer: Layer, region: Region) -> bool:
    """Turn weighted sums into outputs, and return whether all the sums were finite."""
    outputs, stride, activation, width = layer.outputs, layer.stride, layer.activation, strip_width(layer.outputs)
    faults = 0
    for row in range(region.first_row, region.stop_row):
        for strip in range(region.first_strip, region.stop_strip):
            at = row * stride + strip * width
            sums = load_strip(outputs, at)
            faults |= bits(sums * 0 == 0) ^ ((1 << width) - 1)
            store(outputs, at, response(activation, sums))
    return faults == 0


@inner
def send_back(worker: Worker, layer: Layer, region: Region) -> None:
    """Put the loss's derivatives by a region of the layer's source in `source_deltas`."""
    row, strip, width = region.first_row, region.first_strip, strip_width(layer.weights)
    out = shifted(View(layer.source_deltas, 0, layer.source_stride, width), row, strip)
    deltas = plain(worker.product, layer.deltas, row * layer.stride, layer.stride)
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
    for strip in range(share.first_strip, share.stop_strip, BLOCK_STRIPS):
        strips = min(BLOCK_STRIPS, share.stop_strip - strip)
        deltas = View(layer.deltas, strip * width, layer.stride, width)
        for block in range(first_block, stop_block):
            first, count = rows_of_block(layer, block)
            so_far = View(layer.gradient, strip * layer.pitch + first * width, width, layer.pitch)
            inputs = Factor(layer.source, first, layer.source_stride, layer.picks, worker.position, True)
            inputs = inputs if block < blocks else ones(worker)
            start = View(worker.zeros, 0, 0, 0) if opens else so_far
            multiply(worker.product, fresh if closes else so_far, start, inputs, deltas, (count, rows, strips))
            for k in range(strips if closes else 0):
                update(worker.optimiser, layer, strip + k, block, worker.scratch, k * fresh.step)
