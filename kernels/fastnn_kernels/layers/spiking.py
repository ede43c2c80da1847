"""The passes of a spiking network.

Threads first take whole samples, forward and backward. Then each takes its own neurons, and sums their gradient over
the spikes of all the samples, sorted by sender.
"""

from ..barrier import meet
from ..bundle import Bundle, Float64s, Int64s, Reals
from ..intrinsics import address_of
from ..jit import inner, kernel
from ..lanes import splat, store, total
from .dense import learn, ones, own_blocks, part_of, send_back, weigh
from .events import Soon, add_rows, list_bits
from .losses import conclude
from .neurons import (
    BIAS,
    COUNT,
    POOLED,
    STATES,
    Dynamics,
    Population,
    Projection,
    clear,
    integrate,
    state_at,
    unwind,
)
from .optimisers import begin_update, update
from .products import multiply, plain
from .strips import PANEL, View, load_panel, load_strip, shifted, strip_width
from .structures import BLOCK, Layer, Piece, Region, Schedule, Turn, Worker, piece_at, rows_of_block, weight_blocks


class Spiking(Bundle):
    schedule: Schedule
    first_steps: Int64s
    """Where each sample begins among the input's lists."""
    longest: int
    group: int
    """The samples whose deltas stay in cache together."""
    dynamics: Dynamics
    populations: list[Population]
    pooled: Reals
    """By slot and unit, the last population's pooled spikes. They are the output, or else feed the `readout`."""
    pooled_deltas: Reals
    pooled_stride: int
    readout: list[Layer]
    target_rate: float
    """In spikes a step."""
    losses: Float64s
    """By position in the order. Sums by slot would depend on the threads, as the number of slots may."""


@inner
def _steps(network: Spiking, sample: int) -> int:
    return network.first_steps[sample + 1] - network.first_steps[sample]


@inner
def _first_list(network: Spiking, projection: Projection, sample: int, slot: int) -> int:
    return network.first_steps[sample] if projection.is_input else slot * (network.longest + 1)


@inner
def _deltas_soon(cells: Population, panel: int, row: int, rows: int, is_written: bool) -> Soon:
    size = PANEL * strip_width(cells.deltas)
    at = panel * cells.panel_pitch + row * size
    stop = max(at, min(at + rows * size, cells.deltas.size))
    return Soon(address_of(cells.deltas, at), address_of(cells.deltas, stop), is_written)


@inner
def _note_spikes(cells: Population, thread: int, sample: int, slot: int, first: int, stop: int) -> None:
    scratch, starts, items, raster = cells.scratch[thread], cells.spikes.starts, cells.spikes.items, cells.raster
    longest, size = scratch.longest, PANEL * strip_width(scratch.state)
    for step in range(first, stop if starts.size else first):
        row = slot * (longest + 1) + step
        at = starts[row]
        for panel in range(cells.panels):
            at = list_bits(items, at, scratch.fired[panel * longest + step], panel * size)
        starts[row + 1] = at
        for event in range(starts[row], at if raster.size else 0):
            raster[(sample * longest + step) * cells.units + items[event]] = 1


@inner
def _forward(network: Spiking, cells: Population, worker: Worker, sample: int, slot: int) -> None:
    scratch, feed, steps = cells.scratch[worker.index], cells.projections[0].weights, _steps(network, sample)
    scratch.steps, width = steps, strip_width(feed.weights)
    for panel in range(cells.panels):
        clear(scratch, panel, STATES)
        for k in range(PANEL):
            biases = load_strip(feed.weights, (panel * PANEL + k + 1) * feed.pitch - width)
            store(scratch.state, state_at(scratch, panel, BIAS) + k * width, biases)
    stretch, zeros = 1 if len(cells.projections) > 1 else steps, View(worker.zeros, 0, 0, 0)
    for step in range(0, steps, stretch):
        for panel in range(cells.panels):
            inputs = View(scratch.voltage, (panel * network.longest + step) * PANEL * width, PANEL * width, width)
            soon = _deltas_soon(cells, panel, slot * network.longest + step, stretch, True)
            for k in range(len(cells.projections) if step else 1):
                projection = cells.projections[k]
                layer, first = projection.weights, _first_list(network, projection, sample, slot) + step - k
                weights = View(layer.weights, panel * PANEL * layer.pitch, width, layer.pitch)
                add_rows(inputs, inputs if k else zeros, weights, projection.spikes, first, stretch, soon)
            integrate(network.dynamics, scratch, panel, step, step + stretch)
        _note_spikes(cells, worker.index, sample, slot, step, step + stretch)


@inner
def _pull(worker: Worker, out: View, adds: bool, cells: Population, layer: Layer, row: int, rows: int) -> None:
    """Send these rows of a population's deltas back through some of its weights."""
    width = strip_width(layer.weights)
    size, strips = PANEL * width, (layer.inputs + width - 1) // width
    for panel in range(cells.panels):
        deltas = plain(worker.product, cells.deltas, panel * cells.panel_pitch + row * size, size)
        weights = View(layer.transposed, panel * size * width, width, layer.transposed_pitch)
        start = out if adds or panel else View(worker.zeros, 0, 0, 0)
        multiply(worker.product, out, start, deltas, weights, (rows, min(size, cells.units - panel * size), strips))


@inner
def _backward(network: Spiking, depth: int, worker: Worker, slot: int, weight: float) -> None:
    cells, is_last = network.populations[depth], depth == len(network.populations) - 1
    scratch, width = cells.scratch[worker.index], strip_width(cells.deltas)
    state, steps, size, first_row = scratch.state, scratch.steps, PANEL * width, slot * network.longest
    strength, pooling = weight * cells.rate_penalty / cells.units, 1 / steps if network.dynamics.averages else 1.0
    for panel in range(cells.panels):
        clear(scratch, panel, COUNT)
        count, pooled = state_at(scratch, panel, COUNT), state_at(scratch, panel, POOLED)
        excess = (load_panel(state, count) / steps - network.target_rate) * load_panel(cells.is_unit, panel * size)
        worker.objective.losses[slot] += strength * total(excess * excess)
        store(state, count, excess * (2 * strength / steps))
        at = slot * network.pooled_stride + panel * size
        store(state, pooled, load_panel(network.pooled_deltas, at) * pooling if is_last else splat(excess, 0))

    feedback = View(scratch.feedback, 0, scratch.feedback.size // network.longest, width)
    if not is_last:
        above = network.populations[depth + 1]
        _pull(worker, feedback, False, above, above.projections[0].weights, first_row, steps)
    is_recurrent = len(cells.projections) > 1
    for panel in range(cells.panels if is_recurrent and is_last else 0):
        store(scratch.feedback, (steps - 1) * feedback.row_step + panel * size, splat(load_panel(state, 0), 0))
    stretch = 1 if is_recurrent else steps
    for stop in range(steps, 0, -stretch):
        if stop < steps:
            _pull(
                worker,
                shifted(feedback, stop - 1, 0),
                not is_last,
                cells,
                cells.projections[1].weights,
                first_row + stop,
                1,
            )
        for panel in range(cells.panels):
            to = panel * cells.panel_pitch + first_row * size
            unwind(network.dynamics, scratch, panel, stop - stretch, stop, cells.deltas, to)
    for panel in range(cells.panels):
        store(
            cells.bias_deltas, (slot * cells.panels + panel) * size, load_panel(state, state_at(scratch, panel, BIAS))
        )


@inner
def _run_sample(network: Spiking, worker: Worker, position: int, slot: int) -> None:
    sample, populations, objective = network.schedule.order[position + slot], network.populations, worker.objective
    for depth in range(len(populations)):
        _forward(network, populations[depth], worker, sample, slot)
    last = populations[len(populations) - 1]
    scratch, width = last.scratch[worker.index], strip_width(network.pooled)
    for panel in range(last.panels):
        pooled = load_panel(scratch.state, state_at(scratch, panel, POOLED))
        pooled = pooled / (scratch.steps if network.dynamics.averages else 1)
        store(network.pooled, slot * network.pooled_stride + panel * PANEL * width, pooled)
    for k in range(len(network.readout)):
        weigh(worker, network.readout[k], Region(slot, slot + 1, 0, network.readout[k].strips))
    conclude(objective, network.schedule.order, position, slot, slot + 1)
    if network.schedule.learns:
        for k in range(len(network.readout)):
            send_back(worker, network.readout[k], Region(slot, slot + 1, 0, (last.units + width - 1) // width))
        weight = objective.sample_weight[sample] if objective.sample_weight.size else 1.0
        for depth in range(len(populations) - 1, -1, -1):
            _backward(network, depth, worker, slot, weight)
        network.losses[position + slot], objective.losses[slot] = objective.losses[slot], 0


@inner
def _sort_by_sender(network: Spiking, projection: Projection, piece: Piece, group: int) -> None:
    """A counting sort. Each count is kept two places on, so that filling leaves it as the next list's start."""
    starts, senders, order = projection.spikes.starts, projection.spikes.items, network.schedule.order
    places, rows, inputs = projection.by_sender.starts, projection.by_sender.items, projection.weights.inputs
    base, slots = group * (inputs + 2), range(group * network.group, min(piece.rows, (group + 1) * network.group))
    for k in range(base, base + inputs + 2):
        places[k] = 0
    places[base] = group * projection.group_room
    for slot in slots:
        first = _first_list(network, projection, order[piece.start + slot], slot)
        for event in range(starts[first], starts[first + _steps(network, order[piece.start + slot]) - projection.lag]):
            places[base + 2 + senders[event]] += 1
    for k in range(base, base + inputs + 1):
        places[k + 1] += places[k]
    for slot in slots:
        first = _first_list(network, projection, order[piece.start + slot], slot)
        for step in range(_steps(network, order[piece.start + slot]) - projection.lag):
            row = slot * network.longest + step + projection.lag
            for event in range(starts[first + step], starts[first + step + 1]):
                counter = base + 1 + senders[event]
                rows[places[counter]] = row
                places[counter] += 1


@inner
def _learn(network: Spiking, cells: Population, projection: Projection, worker: Worker, piece: Piece) -> None:
    layer, zeros = projection.weights, View(worker.zeros, 0, 0, 0)
    share, width, blocks = layer.shares[worker.index], strip_width(layer.weights), weight_blocks(layer)
    first_block, stop_block = own_blocks(share, layer)
    first, stop, size = first_block * BLOCK, min(stop_block * BLOCK, layer.inputs), PANEL * width
    groups = (piece.rows + network.group - 1) // network.group
    for strip in range(share.first_strip, share.stop_strip, PANEL):
        sums = View(layer.gradient, strip * layer.pitch + first * width, width, layer.pitch)
        deltas = View(cells.deltas, strip // PANEL * cells.panel_pitch, size, width)
        for group in range(groups):
            rows = network.group * network.longest
            soon = _deltas_soon(cells, strip // PANEL + (group + 1) // groups, (group + 1) % groups * rows, rows, False)
            lists = group * (layer.inputs + 2) + first
            start = zeros if piece.opens and not group else sums
            add_rows(sums, start, deltas, projection.by_sender, lists, stop - first, soon)
        if stop_block > blocks:
            biases = View(layer.gradient, (strip + 1) * layer.pitch - width, 0, layer.pitch)
            by_sample = View(cells.bias_deltas, strip * width, cells.panels * size, width)
            start = zeros if piece.opens else biases
            multiply(worker.product, biases, start, ones(worker), by_sample, (1, piece.rows, PANEL))
        for each in range(strip, min(strip + PANEL, (layer.units + width - 1) // width) if piece.closes else 0):
            for block in range(first_block, stop_block):
                at = each * layer.pitch + rows_of_block(layer, block)[0] * width
                update(worker.optimiser, layer, each, block, layer.gradient, at)


@kernel
def run_pieces(network: Spiking, worker: Worker, position: int, count: int) -> int:
    """Work through so many pieces, or to the end of the schedule, and return the position reached."""
    schedule, populations = network.schedule, network.populations
    for _ in range(count):
        if position == schedule.order.size:
            break
        piece = piece_at(schedule, position)
        position += piece.rows
        first, stop = part_of((piece.rows + network.group - 1) // network.group, worker.index, worker.barrier.threads)
        for group in range(first, stop):
            for slot in range(group * network.group, min(piece.rows, (group + 1) * network.group)):
                _run_sample(network, worker, piece.start, slot)
            for depth in range(len(populations) if schedule.learns else 0):
                for k in range(len(populations[depth].projections)):
                    _sort_by_sender(network, populations[depth].projections[k], piece, group)
        if schedule.learns:
            meet(worker.barrier, worker.index)
            if piece.closes:
                begin_update(worker.optimiser, piece.batch_rows)
            for depth in range(len(populations)):
                for k in range(len(populations[depth].projections)):
                    _learn(network, populations[depth], populations[depth].projections[k], worker, piece)
            learn(worker, network.readout, Turn(0, piece.rows, piece.opens, piece.closes, 0), False)
        if not meet(worker.barrier, worker.index):
            break
    return position
