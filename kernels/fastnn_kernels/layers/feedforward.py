"""The passes of a multilayer perceptron. Threads meet after each layer, and each keeps its own weights in cache."""

from ..barrier import meet
from ..bundle import Bundle, Int64s, Reals
from ..intrinsics import address_of, prefetch
from ..jit import inner, kernel
from ..lanes import bits, fma, splat, store
from .dense import activate, apply_slopes, learn, own_region, part_of, send_back, weigh
from .losses import conclude
from .optimisers import begin_update
from .strips import load_strip, strip_width
from .structures import Layer, Schedule, Worker, piece_at


class Table(Bundle):
    """Rows of features, dense or, if there are `starts`, compressed as in SciPy's CSR."""

    values: Reals
    starts: Int64s
    columns: Int64s


class Feedforward(Bundle):
    schedule: Schedule
    table: Table
    layers: list[Layer]


@inner
def copy_row(target: Reals, to: int, values: Reals, at: int, count: int) -> bool:
    """Return whether all of it is finite."""
    width, poison, rest = strip_width(values), splat(load_strip(target, 0), 0), 0.0
    if count < width:
        for k in range(count):
            target[to + k] = values[at + k]
            rest += values[at + k] * 0
    else:
        for k in range(0, count, width):
            strip = load_strip(values, at + min(k, count - width))
            store(target, to + min(k, count - width), strip)
            poison = fma(strip, 0, poison)
    return rest == 0 and bits(poison == 0) == (1 << width) - 1


@inner
def _fetch(worker: Worker, network: Feedforward, position: int, rows: int) -> None:
    table, layer, order = network.table, network.layers[0], network.schedule.order
    source, features, width = layer.source, layer.inputs, strip_width(layer.source)
    first, stop = part_of(rows, worker.index, worker.barrier.threads)
    for row in range(first, stop):
        sample, to = order[position + row], row * layer.source_stride
        if table.starts.size:
            for k in range(0, features, width):
                store(source, to + k, splat(load_strip(source, 0), 0))
            for entry in range(table.starts[sample], table.starts[sample + 1]):
                source[to + table.columns[entry]] += table.values[entry]
        else:
            later = order[position + min(row + 2, stop - 1)] * features
            for k in range(0, features, width):
                prefetch(address_of(table.values, later + k))
            if not copy_row(source, to, table.values, sample * features, features):
                worker.saw_non_finite = 1


@kernel
def run_pieces(network: Feedforward, worker: Worker, position: int, count: int) -> int:
    """Work through so many pieces, or to the end of the schedule, and return the position reached."""
    layers, schedule, barrier, depth = network.layers, network.schedule, worker.barrier, len(network.layers)
    for _ in range(count):
        if position == schedule.order.size:
            break
        piece = piece_at(schedule, position)
        _fetch(worker, network, position, piece.rows)
        meet(barrier, worker.index)
        for k in range(depth):
            region = own_region(worker, layers[k], piece.rows)
            weigh(worker, layers[k], region)
            activate(layers[k], region)
            meet(barrier, worker.index)
        first, stop = part_of(piece.rows, worker.index, barrier.threads)
        conclude(worker.objective, schedule.order, position, first, stop)
        position += piece.rows
        if not schedule.learns:
            continue
        meet(barrier, worker.index)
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
