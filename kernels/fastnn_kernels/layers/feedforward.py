"""Training a multilayer perceptron, with the work shared in the way that moves less between cores.

In a large network each thread keeps to its own units, and all meet after each layer. In a small one the activity
outweighs the weights, so threads take slices of the rows through all the layers, and meet only to add up the gradients.
"""

from ..barrier import meet
from ..bundle import Bundle
from ..jit import inner, kernel
from .dense import (
    activate,
    add_blocks,
    apply_slopes,
    learn,
    learn_from_slices,
    own_region,
    part_of,
    send_back,
    weigh,
    weigh_blocks,
)
from .losses import conclude
from .narrow import pass_back_narrow, weigh_narrow
from .optimisers import begin_update
from .structures import Layer, Schedule, Share, Turn, Worker, piece_at


class Feedforward(Bundle):
    schedule: Schedule
    layers: list[Layer]
    slices: int
    """Into how many each piece is cut, whatever the number of threads."""


@inner
def _share(network: Feedforward, worker: Worker, k: int) -> Share:
    return network.layers[k].whole if network.slices > 1 else network.layers[k].shares[worker.index]


@inner
def _keep_in_step(network: Feedforward, worker: Worker) -> None:
    if network.slices == 1:
        meet(worker.barrier, worker.index)


@inner
def _take_turn(network: Feedforward, worker: Worker, turn: Turn) -> None:
    layers, depth, first, stop = network.layers, len(network.layers), turn.first_row, turn.first_row + turn.rows
    for k in range(depth):
        layer, region = layers[k], own_region(_share(network, worker, k), first, turn.rows)
        if layer.partial_sums.size:
            weigh_blocks(worker, layer, turn.rows)
        elif layer.is_narrow:
            weigh_narrow(layer, turn)
        else:
            weigh(worker, layer, region)
        if k == 0 or k < depth - 1:  # NaN or infinity in the data always shows in the first layer's sums
            worker.saw_non_finite |= not activate(layer, region) and k == 0
        _keep_in_step(network, worker)
    if network.slices == 1:
        first, stop = part_of(turn.rows, worker.index, worker.barrier.threads)
    if layers[depth - 1].partial_sums.size:
        add_blocks(layers[depth - 1], first, stop)
    conclude(worker.objective, network.schedule.order, worker.position, first, stop)
    for k in range(depth - 1, -1, -1):
        _keep_in_step(network, worker)
        if layers[k].is_narrow:
            pass_back_narrow(worker, layers[k], layers[k - 1].activation, turn)
        elif k:
            region = own_region(_share(network, worker, k - 1), turn.first_row, turn.rows)
            send_back(worker, layers[k], region)
            apply_slopes(layers[k - 1], region)
    learn(worker, layers, turn, network.slices > 1)


@kernel
def run_pieces(network: Feedforward, worker: Worker, position: int, count: int) -> int:
    """Work through so many pieces, or to the end of the schedule, and return the position reached."""
    schedule, barrier, slices = network.schedule, worker.barrier, network.slices
    first_slice, stop_slice = part_of(slices, worker.index, barrier.threads) if slices > 1 else (0, 1)
    height = (schedule.piece + slices - 1) // slices
    for _ in range(count):
        if position == schedule.order.size:
            break
        piece, worker.position = piece_at(schedule, position), position
        position += piece.rows
        if piece.closes:
            begin_update(worker.optimiser, piece.batch_rows)
        for k in range(first_slice, stop_slice):
            rows, closes = min(height, piece.rows - k * height), piece.closes and slices == 1
            if rows > 0:
                _take_turn(network, worker, Turn(k * height, rows, piece.opens, closes, k))
        if slices > 1 and piece.closes:
            meet(barrier, worker.index)
            for k in range(len(network.layers)):
                learn_from_slices(worker, network.layers[k], min(slices, (piece.batch_rows + height - 1) // height))
        if (slices == 1 or piece.closes) and not meet(barrier, worker.index):
            break
    return position
