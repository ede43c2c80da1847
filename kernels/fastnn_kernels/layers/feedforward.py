"""The passes of a multilayer perceptron. Threads meet after each layer, and each keeps its own weights in cache."""

from ..barrier import meet
from ..bundle import Bundle, Int64s, Reals
from ..jit import inner, kernel
from ..lanes import splat, store
from .dense import activate, add_blocks, apply_slopes, learn, own_region, part_of, send_back, weigh, weigh_blocks
from .losses import conclude
from .optimisers import begin_update
from .strips import load_strip, strip_width
from .structures import Layer, Schedule, Worker, piece_at


class Feedforward(Bundle):
    """The first layer picks dense rows straight from the data. Compressed ones, as in SciPy's CSR, are spread out."""

    schedule: Schedule
    layers: list[Layer]
    values: Reals
    starts: Int64s
    columns: Int64s


@inner
def _spread(network: Feedforward, position: int, first: int, stop: int) -> None:
    layer, order = network.layers[0], network.schedule.order
    source, values, starts, columns = layer.source, network.values, network.starts, network.columns
    for row in range(first, stop):
        sample, to = order[position + row], row * layer.source_stride
        for k in range(0, layer.inputs, strip_width(source)):
            store(source, to + k, splat(load_strip(source, 0), 0))
        for entry in range(starts[sample], starts[sample + 1]):
            source[to + columns[entry]] += values[entry]


@kernel
def run_pieces(network: Feedforward, worker: Worker, position: int, count: int) -> int:
    """Work through so many pieces, or to the end of the schedule, and return the position reached."""
    layers, schedule, barrier, depth = network.layers, network.schedule, worker.barrier, len(network.layers)
    for _ in range(count):
        if position == schedule.order.size:
            break
        piece = piece_at(schedule, position)
        (first, stop), worker.position = part_of(piece.rows, worker.index, barrier.threads), position
        if network.starts.size:
            _spread(network, position, first, stop)
            meet(barrier, worker.index)
        for k in range(depth):
            layer, region = layers[k], own_region(worker, layers[k], piece.rows)
            if layer.partial_sums.size:
                weigh_blocks(worker, layer, piece.rows)
            else:
                weigh(worker, layer, region)
                if k == 0 or k < depth - 1:  # NaN or infinity in the data always shows in the first layer's sums
                    worker.saw_non_finite |= not activate(layer, region) and k == 0
            meet(barrier, worker.index)
        if layers[depth - 1].partial_sums.size:
            add_blocks(layers[depth - 1], first, stop)
        conclude(worker.objective, schedule.order, position, first, stop)
        position += piece.rows
        meet(barrier, worker.index)
        if not schedule.learns:
            continue
        for k in range(depth - 1, 0, -1):
            region = own_region(worker, layers[k - 1], piece.rows)
            send_back(worker, layers[k], region)
            apply_slopes(layers[k - 1], region)
            meet(barrier, worker.index)
        if piece.closes:
            begin_update(worker.optimiser, piece.batch_rows)
        for k in range(depth):
            learn(worker, layers[k], piece.rows, piece.opens, piece.closes)
        if not meet(barrier, worker.index):
            break
    return position
