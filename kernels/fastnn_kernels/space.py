"""Drawing synapses with a probability that falls with distance, at a cost that follows the synapses."""

import math

from .bundle import Bundle, Float64s, Int32s, Int64s
from .jit import inner, kernel
from .philox import uniform
from .wiring import Edges

_WORTH_SPLITTING = 3.0
"""Candidates that a box must be expected to waste before its halves are looked at."""


class Tree(Bundle):
    """The sources in a complete binary tree of boxes. Node n has children 2 n and 2 n + 1, and the root is 1."""

    order: Int32s
    positions: Float64s
    """In that order, with a source's coordinates together."""
    lows: Float64s
    highs: Float64s
    periods: Float64s
    """For each axis; infinite where space does not wrap."""
    ceiling: Float64s
    """For each step of the square root of distance, a probability that no pair so far apart, or farther, exceeds."""
    step: float
    stack: Int64s
    distances: Float64s
    """For each candidate."""
    thresholds: Float64s
    """For each candidate, the probability that its pair must exceed to become a synapse."""
    ceilings: Float64s


@inner
def _ceiling_at(tree: Tree, squared_distance: float) -> float:
    return tree.ceiling[min(int(math.sqrt(math.sqrt(squared_distance)) / tree.step), tree.ceiling.size - 1)]


@inner
def _gap(offset: float, period: float) -> float:
    return min(abs(offset), period - abs(offset))


@kernel
def draw_candidates(
    edges: Edges, tree: Tree, key: int, neurons: Int32s, own: Int32s, points: Float64s, enough: int
) -> int:
    """Draw each target's candidates at the ceiling of their box, until the batch has `enough`.

    Return how many targets were served. An exponential allowance, used up source by source, stands for all the coins.
    """
    axes, sources, stack = tree.periods.size, tree.order.size, tree.stack
    for served in range(neurons.size):
        if edges.count >= enough:
            return served
        neuron, drawn, depth = neurons[served], 0, 1
        allowance, stack[0], stack[1] = -math.log(uniform(key, 0, neuron)), 1, 0
        while depth:
            depth -= 1
            node, level = stack[2 * depth], stack[2 * depth + 1]
            near = far = 0.0
            for axis in range(axes):
                low, high = tree.lows[node * axes + axis], tree.highs[node * axes + axis]
                centre = _gap(points[neuron * axes + axis] - (low + high) / 2, tree.periods[axis])
                near += max(centre - (high - low) / 2, 0) ** 2
                far += (centre + (high - low) / 2) ** 2
            ceiling = _ceiling_at(tree, near * (1 - 1e-9))
            position, last = (node - (1 << level)) * sources >> level, (node + 1 - (1 << level)) * sources >> level
            if (ceiling - _ceiling_at(tree, far)) * (
                last - position
            ) > _WORTH_SPLITTING and 2 * node * axes < tree.lows.size:
                stack[2 * depth], stack[2 * depth + 2] = 2 * node + 1, 2 * node
                stack[2 * depth + 1] = stack[2 * depth + 3] = level + 1
                depth += 2
                continue
            cost = -math.log1p(-ceiling)
            while allowance < cost * (last - position):
                position += min(int(allowance / cost), last - position - 1)
                squared = 0.0
                for axis in range(axes):
                    squared += (
                        _gap(points[neuron * axes + axis] - tree.positions[position * axes + axis], tree.periods[axis])
                        ** 2
                    )
                at, partner, drawn = edges.count, tree.order[position], drawn + 2
                edges.keyed[at], edges.partner[at], edges.serial[at] = neuron, partner, neuron << 32 | partner
                tree.distances[at], tree.ceilings[at] = math.sqrt(squared), ceiling
                tree.thresholds[at] = ceiling * uniform(key, drawn - 1, neuron)
                edges.count += partner != own[served]
                position, allowance = position + 1, -math.log(uniform(key, drawn, neuron))
            if position < last:
                allowance -= cost * (last - position)
    return neurons.size
