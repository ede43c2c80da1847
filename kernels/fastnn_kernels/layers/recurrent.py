"""The passes of Elman and Jordan networks, in windows of time.

The sequences of a piece come longest first, so those that are running at any step are the first few. Their rows are
packed step after step. Threads take whole sequences through a window, and then share out the weights to learn.
"""

from ..barrier import meet
from ..bundle import Bundle, Int64s, Reals
from ..jit import inner, kernel
from ..lanes import fma, store
from .dense import activate, apply_slopes, learn, send_back, weigh
from .losses import conclude
from .optimisers import begin_update
from .strips import View, load_strip, strip_width
from .structures import Layer, Piece, Region, Schedule, Turn, Worker, piece_at


class Context(Bundle):
    """Context units: a decaying copy of one layer's outputs, which feeds a hidden layer in the next step."""

    layer: Layer
    origin: int
    decay: float
    strips: int
    state: Reals
    """A row for each sequence."""
    state_deltas: Reals


class Cursor(Bundle):
    """Where a thread is within its piece."""

    step: int
    first: int
    stop: int
    """Its sequences."""
    targets: int
    """How many the gradient has been summed over."""
    row_starts: Int64s
    """For each step of the window."""


class Recurrent(Bundle):
    schedule: Schedule
    first_steps: Int64s
    """Where each sequence begins among the rows of the data."""
    layers: list[Layer]
    contexts: list[Context]
    """Context k feeds layer k."""
    all_layers: list[Layer]
    """With those of the contexts."""
    window: int
    ends_only: int
    """Only a sequence's last step has a target. Sequences then end together, instead of starting together."""
    places: Int64s
    """For each packed row, its row of the data, which the first layer picks."""
    cursors: list[Cursor]


@inner
def _blend(target: View, kept: float, source: View, rows: int, strips: int) -> None:
    """target = kept * target + source"""
    for row in range(rows):
        for strip in range(strips):
            to = target.at + row * target.row_step + strip * target.step
            added = load_strip(source.values, source.at + row * source.row_step + strip * source.step)
            store(target.values, to, fma(load_strip(target.values, to), kept, added) if kept else added)


@inner
def _rows(values: Reals, stride: int, first: int) -> View:
    return View(values, first * stride, stride, strip_width(values))


@inner
def _length(network: Recurrent, position: int) -> int:
    sample = network.schedule.order[position]
    return network.first_steps[sample + 1] - network.first_steps[sample]


@inner
def _begin_piece(network: Recurrent, worker: Worker, cursor: Cursor, piece: Piece) -> None:
    """Take the sequences whose middles lie in this thread's share of the steps."""
    steps = done = cursor.first = cursor.stop = 0
    for k in range(piece.rows):
        steps += _length(network, piece.start + k)
    for k in range(piece.rows):
        owner = (done + _length(network, piece.start + k) // 2) * worker.barrier.threads // steps
        cursor.first, cursor.stop = cursor.first + (owner < worker.index), cursor.stop + (owner <= worker.index)
        done += _length(network, piece.start + k)
    for k in range(len(network.contexts)):
        context = network.contexts[k]
        state = _rows(context.state, context.layer.source_stride, cursor.first)
        _blend(state, 0, View(worker.zeros, 0, 0, 0), cursor.stop - cursor.first, context.strips)


@inner
def _own_rows(cursor: Cursor, step: int) -> tuple[int, int]:
    """The first of this thread's rows in a step of the window, and their number."""
    start = cursor.row_starts[step]
    return start + cursor.first, max(0, min(cursor.stop, cursor.row_starts[step + 1] - start) - cursor.first)


@inner
def _forward(network: Recurrent, worker: Worker, cursor: Cursor, row: int, rows: int) -> None:
    for k in range(len(network.layers)):
        layer = network.layers[k]
        region = Region(row, row + rows, 0, layer.strips)
        weigh(worker, layer, region)
        if k < len(network.contexts):
            context = network.contexts[k]
            copy, stride = context.layer.source, context.layer.source_stride
            _blend(_rows(copy, stride, row), 0, _rows(context.state, stride, cursor.first), rows, context.strips)
            weigh(worker, context.layer, region)
        activate(layer, region)
    for k in range(len(network.contexts)):
        context = network.contexts[k]
        outputs, stride = network.layers[context.origin].outputs, context.layer.source_stride
        _blend(
            _rows(context.state, stride, cursor.first), context.decay, _rows(outputs, stride, row), rows, context.strips
        )


@inner
def _backward(network: Recurrent, worker: Worker, cursor: Cursor, row: int, rows: int) -> None:
    for k in range(len(network.layers) - 1, -1, -1):
        layer = network.layers[k]
        region = Region(row, row + rows, 0, layer.strips)
        if k < len(network.layers) - 1:
            send_back(worker, network.layers[k + 1], region)
        for reader in range(len(network.contexts)):
            if network.contexts[reader].origin == k:
                later = _rows(network.contexts[reader].state_deltas, layer.stride, cursor.first)
                _blend(_rows(layer.deltas, layer.stride, row), 1, later, rows, layer.strips)
        apply_slopes(layer, region)
        if k < len(network.contexts):
            context = network.contexts[k]
            send_back(worker, context.layer, Region(row, row + rows, 0, context.strips))
            fresh = _rows(context.layer.source_deltas, context.layer.source_stride, row)
            _blend(
                _rows(context.state_deltas, fresh.row_step, cursor.first), context.decay, fresh, rows, context.strips
            )


@inner
def _run_window(network: Recurrent, worker: Worker, cursor: Cursor, piece: Piece, steps: int) -> None:
    order, longest = network.schedule.order, _length(network, piece.start)
    last, running = network.layers[len(network.layers) - 1], 0
    for k in range(steps):
        step = cursor.step + k
        needed = longest - step if network.ends_only else step + 1
        while running < piece.rows and _length(network, piece.start + running) >= needed:
            running += 1
        while _length(network, piece.start + running - 1) < needed:
            running -= 1
        cursor.row_starts[k + 1] = cursor.row_starts[k] + running
        row, rows = _own_rows(cursor, k)
        for each in range(rows):
            sample = order[piece.start + cursor.first + each]
            place = (
                network.first_steps[sample + 1] - needed if network.ends_only else network.first_steps[sample] + step
            )
            network.places[row + each] = place
        _forward(network, worker, cursor, row, rows)
        if not network.ends_only:
            conclude(worker.objective, network.places, 0, row, row + rows)
        elif needed == 1:
            conclude(worker.objective, order, piece.start - cursor.row_starts[k], row, row + rows)
        elif network.schedule.learns:
            _blend(_rows(last.deltas, last.stride, row), 0, View(worker.zeros, 0, 0, 0), rows, last.strips)


@inner
def _learn_from_window(network: Recurrent, worker: Worker, cursor: Cursor, piece: Piece, steps: int) -> None:
    for k in range(len(network.contexts)):
        context = network.contexts[k]
        deltas = _rows(context.state_deltas, context.layer.source_stride, cursor.first)
        _blend(deltas, 0, View(worker.zeros, 0, 0, 0), cursor.stop - cursor.first, context.strips)
    for step in range(steps - 1, -1, -1):
        row, rows = _own_rows(cursor, step)
        _backward(network, worker, cursor, row, rows)
    meet(worker.barrier, worker.index)
    rows = cursor.row_starts[steps]
    cursor.targets = (0 if piece.opens else cursor.targets) + (piece.rows if network.ends_only else rows)
    if piece.closes:
        begin_update(worker.optimiser, cursor.targets)
    learn(worker, network.all_layers, Turn(0, rows, piece.opens, piece.closes, 0), False)


@kernel
def run_windows(network: Recurrent, worker: Worker, position: int, count: int) -> int:
    """Work through so many windows, or to the end of the schedule, and return the position reached."""
    schedule, cursor = network.schedule, network.cursors[worker.index]
    for _ in range(count):
        if position == schedule.order.size:
            break
        piece = piece_at(schedule, position)
        if cursor.step == 0:
            _begin_piece(network, worker, cursor, piece)
        left = _length(network, position) - cursor.step
        steps = (left - 1) % network.window + 1 if network.ends_only else min(left, network.window)
        _run_window(network, worker, cursor, piece, steps)
        if schedule.learns and (steps == left or not network.ends_only):
            _learn_from_window(network, worker, cursor, piece, steps)
        cursor.step, position = (0, position + piece.rows) if steps == left else (cursor.step + steps, position)
        if not meet(worker.barrier, worker.index):
            break
    return position
