"""A fully connected layer: forward, backward, and learning."""

from ..jit import inner
from ..lanes import store
from .optimisers import update
from .products import multiply, plain
from .strips import View, is_finite, load_strip, shifted, strip_width
from .structures import BLOCK, BLOCK_STRIPS, Factor, Layer, Region, Share, Turn, Worker, rows_of_block, weight_blocks
from .tickets import take_tickets
from .units import response, slope


@inner
def part_of(count: int, part: int, parts: int) -> tuple[int, int]:
    return (0, count) if parts == 1 else (count * part // parts, count * (part + 1) // parts)


@inner
def own_region(share: Share, first_row: int, rows: int) -> Region:
    first, stop = part_of(rows, share.part, share.parts)
    return Region(first_row + first, first_row + stop, share.first_strip, share.stop_strip)


@inner
def own_blocks(share: Share, layer: Layer) -> tuple[int, int]:
    """Whoever has the last block of weights also has the biases."""
    first, stop = part_of(weight_blocks(layer), share.part, share.parts)
    return first, stop + (layer.has_bias and stop == weight_blocks(layer))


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
    are_finite = True
    for row in range(region.first_row, region.stop_row):
        for strip in range(region.first_strip, region.stop_strip):
            at = row * stride + strip * width
            sums = load_strip(outputs, at)
            are_finite &= is_finite(sums)
            store(outputs, at, response(activation, sums))
    return are_finite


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
def _learn_block(worker: Worker, layer: Layer, strip: int, strips: int, block: int, turn: Turn) -> None:
    width, row, (first, count) = strip_width(layer.weights), turn.first_row, rows_of_block(layer, block)
    at = first + (0 if layer.picks.size else row * layer.source_stride)
    inputs = Factor(layer.source, at, layer.source_stride, layer.picks, worker.position + row, True)
    inputs = inputs if block < weight_blocks(layer) else ones(worker)
    deltas = View(layer.deltas, row * layer.stride + strip * width, layer.stride, width)
    so_far = shifted(View(layer.gradient, turn.slice * layer.weights.size, width, layer.pitch), first, strip)
    start, fresh = View(worker.zeros, 0, 0, 0) if turn.opens else so_far, View(worker.scratch, 0, width, BLOCK * width)
    multiply(worker.product, fresh if turn.closes else so_far, start, inputs, deltas, (count, turn.rows, strips))
    for k in range(strips if turn.closes else 0):
        update(worker.optimiser, layer, strip + k, block, worker.scratch, k * fresh.step)


@inner
def learn(worker: Worker, layers: list[Layer], turn: Turn, is_slice: bool) -> None:
    """Sum the gradient over the rows, and take a step if they close the batch. A slice's thread does so alone.

    Otherwise each thread does its own share, and then what is left of the next one's, since cores differ in speed.
    """
    threads = worker.barrier.threads
    visits = 1 if is_slice or threads == 1 else 2
    for visit in range(visits):
        for k in range(len(layers)):
            layer, task = layers[k], -1
            share = layer.whole if is_slice else layer.shares[(worker.index + visit) % threads]
            first, stop = own_blocks(share, layer)
            groups = (share.stop_strip - share.first_strip + BLOCK_STRIPS - 1) // BLOCK_STRIPS
            tasks = 0 if layer.is_narrow else groups * (stop - first)
            # Each visitor draws one ticket too many, and then the count has come round for the next turn.
            while (task := take_tickets(share.tickets, 1) % (tasks + visits) if visits > 1 else task + 1) < tasks:
                strip = share.first_strip + task // (stop - first) * BLOCK_STRIPS
                strips = min(BLOCK_STRIPS, share.stop_strip - strip)
                _learn_block(worker, layer, strip, strips, first + task % (stop - first), turn)


@inner
def learn_from_slices(worker: Worker, layer: Layer, slices: int) -> None:
    """Add up this thread's share of the slices' gradients, and take a step."""
    share, width = layer.shares[worker.index], strip_width(layer.weights)
    first_block, stop_block = own_blocks(share, layer)
    sums, zeros = View(worker.scratch, 0, 0, width), View(worker.zeros, 0, 0, 0)
    for strip in range(share.first_strip, share.stop_strip):
        for block in range(first_block, stop_block):
            first, count = rows_of_block(layer, block)
            parts = View(layer.gradient, strip * layer.pitch + first * width, layer.weights.size, width)
            multiply(worker.product, sums, zeros, ones(worker), parts, (1, slices, count))
            update(worker.optimiser, layer, strip, block, worker.scratch, 0)
