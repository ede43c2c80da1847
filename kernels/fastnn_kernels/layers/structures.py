"""The bundles that all passes share."""

from typing import NamedTuple

from ..barrier import Barrier
from ..bundle import Bundle, Float64s, Int32s, Int64s, Reals
from ..jit import inner
from .strips import strip_width

IDENTITY, RELU, TANH, LOGISTIC, EXP, SOFTMAX, ARGMAX = range(7)
"""The last gives one value for a row, the number of the unit with the greatest sum, and only predicts."""
SQUARED_ERROR, LOG_LOSS, POISSON = range(3)
BLOCK, BLOCK_STRIPS = 64, 8
"""The inputs and strips whose weights are updated together, while their gradient is in the nearest cache."""
COMPRESSED = -1
"""In the place of a factor's stride: its lines are the rows of a CSR matrix, whose indices the `Product` has."""


class Region(NamedTuple):
    first_row: int
    stop_row: int
    first_strip: int
    stop_strip: int


class Share(Bundle):
    """A thread's strips of a layer, and its place among the threads that have the same."""

    first_strip: int
    stop_strip: int
    part: int
    parts: int
    tickets: Int64s
    """Counts the blocks that threads have taken to learn."""


class Layer(Bundle):
    """Weights, with the rows of activity on both sides of them. What a pass does not need is empty."""

    inputs: int
    units: int
    strips: int
    activation: int
    shares: list[Share]
    whole: Share
    """For a thread that has a slice of the rows to itself."""

    weights: Reals
    """Strip after strip of units. Each has a row for each input, zeros up to whole squares, and a row of biases."""
    pitch: int
    """The elements from one strip to the next."""
    has_bias: int
    mask: Reals
    gradient: Reals
    """Only for batches that come in several pieces or slices. Each slice has one, after the other."""
    first_moment: Reals
    second_moment: Reals
    transposed: Reals
    """Strip after strip of inputs, for sending deltas back."""
    transposed_pitch: int
    squares: Float64s
    """For each strip and block, the squared weights summed over all updates."""

    is_narrow: int
    """Whether slices go through it with the inputs along the lanes."""
    partial_sums: Reals
    """For a layer too narrow to share by units: what each block of inputs adds, in rows like `outputs`."""

    source: Reals
    picks: Int64s
    """Unless it is empty, row r of the source is `picks[worker.position + r]`."""
    source_deltas: Reals
    source_stride: int
    outputs: Reals
    deltas: Reals
    """The loss's derivatives by the units' weighted sums."""
    stride: int


@inner
def weight_blocks(layer: Layer) -> int:
    """The biases are one more block, after these."""
    return (layer.inputs + BLOCK - 1) // BLOCK


@inner
def rows_of_block(layer: Layer, block: int) -> tuple[int, int]:
    """Its first row in each strip, and how many it has."""
    if block == weight_blocks(layer):
        return layer.pitch // strip_width(layer.weights) - 1, 1
    return block * BLOCK, min(BLOCK, layer.inputs - block * BLOCK)


class Factor(NamedTuple):
    """The left factor of a product, made of contiguous lines. They are its rows or, if it is turned, its columns."""

    values: Reals
    at: int
    stride: int
    picks: Int64s
    """Unless it is empty, line k is the one numbered `picks[first_pick + k]`."""
    first_pick: int
    is_turned: bool


class Operand(Bundle):
    values: Reals
    at: int
    row_step: int
    step: int


class Product(Bundle):
    """One thread's room to multiply in. It has the addresses of the routines, and the operands that they work on."""

    function: int
    dense: int
    sparse: int
    compressed: int
    starts: Int64s
    columns: Int64s
    """In rising order within each row."""
    cursors: Int64s
    """For each line of a compressed factor, the entry at which the last product left off."""
    masks: Int64s
    counting: Int64s
    """0, 1, 2 and so on."""
    no_picks: Int64s
    left: Operand
    picks: Int64s
    first_pick: int
    is_turned: int
    right: Operand
    start: Operand
    out: Operand
    rows: int
    strips: int


class Optimiser(Bundle):
    """Adam, or gradient descent whose momentum is `beta_1`. Each thread advances a copy of its own."""

    function: int
    is_adam: int
    is_nesterov: int
    rate: float
    beta_1: float
    beta_2: float
    epsilon: float
    alpha: float
    negligible: float
    """Smaller gradients count as zero, so that nothing decays into slow subnormal numbers."""
    beta_1_power: float
    beta_2_power: float
    step_size: float
    scale: float
    """One over the number of targets in the batch."""
    layer: Layer
    """What is being updated, from `gradient` at `gradient_at`."""
    strip: int
    gradient: Reals
    gradient_at: int


class Objective(Bundle):
    """The output units, and what they should give for each sample: a class in `labels`, or else a row of `targets`."""

    function: int
    activation: int
    loss: int
    units: int
    outputs: Reals
    """The weighted sums, where row r is for the sample `samples[at + r]`."""
    deltas: Reals
    stride: int
    samples: Int64s
    at: int
    first_row: int
    labels: Int32s
    targets: Reals
    sample_weight: Reals
    losses: Float64s
    """For each row, the total of all that it has held."""
    predictions: Reals


class Worker(Bundle):
    """What one thread has to itself."""

    index: int
    position: int
    barrier: Barrier
    product: Product
    optimiser: Optimiser
    objective: Objective
    scratch: Reals
    """The gradient of one block."""
    zeros: Reals
    ones: Reals
    saw_non_finite: int


class Schedule(Bundle):
    """The samples in the order of their turns, in batches that are worked through in pieces."""

    order: Int64s
    batch: int
    piece: int
    learns: int
    """Otherwise the pass only predicts."""


class Piece(NamedTuple):
    start: int
    rows: int
    opens: bool
    closes: bool
    batch_rows: int


class Turn(NamedTuple):
    """Rows to learn from, and their place in the batch."""

    first_row: int
    rows: int
    opens: bool
    closes: bool
    slice: int


@inner
def piece_at(schedule: Schedule, position: int) -> Piece:
    batch_start = position - position % schedule.batch
    batch_stop = min(batch_start + schedule.batch, schedule.order.size)
    rows = min(schedule.piece, batch_stop - position)
    return Piece(position, rows, position == batch_start, position + rows == batch_stop, batch_stop - batch_start)
