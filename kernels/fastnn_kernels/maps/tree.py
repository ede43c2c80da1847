"""A balanced k-d tree over the nodes of a codebook. Branch b has the children 2b and 2b + 1, and the root is 1."""

import math

from ..bundle import Bundle, Float32s, Int32s
from ..jit import inner, kernel
from .judge import Contest, stretch

FAR_AWAY = 1e34
GROUP = 4
"""Nodes are compared in groups of this many, so every branch begins at a multiple of it."""


class Tree(Bundle):
    points: Float32s
    """(nodes, features), as screens see them."""
    order: Int32s
    ordered: Float32s
    """The points in that order, and more that are FAR_AWAY to fill the last group."""
    features: int
    depth: int
    low: Float32s
    """(branches, features): the corners of the boxes."""
    high: Float32s
    axis: Int32s
    cut: Float32s
    """A branch's second child holds the points from this value on, along `axis`."""


@inner
def first_of(tree: Tree, level: int, position: int) -> int:
    """Where in `order` a level's branch begins."""
    groups = (tree.order.size + GROUP - 1) // GROUP
    return min((groups * position >> level) * GROUP, tree.order.size)


@inner
def _partition(tree: Tree, axis: int, first: int, last: int, wanted: int) -> None:
    """Quickselect: put the right point at `wanted`, with none larger before it and none smaller after."""
    points, order, features = tree.points, tree.order, tree.features
    while first < last:
        scattered = first + (first * 7919 + last * 104729) % (last - first + 1)  # ordered maps defeat a fixed pivot
        pivot, left, right = points[order[scattered] * features + axis], first, last
        while left <= right:
            while points[order[left] * features + axis] < pivot:
                left += 1
            while points[order[right] * features + axis] > pivot:
                right -= 1
            if left <= right:
                order[left], order[right] = order[right], order[left]
                left, right = left + 1, right - 1
        if right < wanted:
            first = left
        if wanted < left:
            last = right


@inner
def _fit_box(tree: Tree, branch: int, start: int, stop: int) -> int:
    """Return the box's longest axis."""
    points, low, high, features = tree.points, tree.low, tree.high, tree.features
    box, longest = branch * features, 0
    for axis in range(features):
        low[box + axis], high[box + axis] = math.inf, -math.inf
    for position in range(start, stop):
        point = tree.order[position] * features
        for axis in range(features):
            value = points[point + axis]
            low[box + axis] = value if value < low[box + axis] else low[box + axis]
            high[box + axis] = value if value > high[box + axis] else high[box + axis]
    for axis in range(features):
        if high[box + axis] - low[box + axis] > high[box + longest] - low[box + longest]:
            longest = axis
    return longest


@inner
def _place_points(tree: Tree, contest: Contest) -> None:
    codebook, features, origin, points = contest.codebook, tree.features, contest.origin, tree.points
    for node in range(tree.order.size):
        tree.order[node], factor, scale = node, stretch(contest, codebook, node), contest.scale
        for axis in range(features):
            points[node * features + axis] = (codebook[node * features + axis] * factor - origin[axis]) * scale


@kernel
def grow(tree: Tree, contest: Contest) -> None:
    _place_points(tree, contest)
    for level in range(tree.depth + 1):
        for position in range(1 << level):
            branch = (1 << level) + position
            start, stop = first_of(tree, level, position), first_of(tree, level, position + 1)
            axis = _fit_box(tree, branch, start, stop)
            if level < tree.depth:
                middle = first_of(tree, level + 1, 2 * position + 1)
                _partition(tree, axis, start, stop - 1, middle)
                tree.axis[branch], tree.cut[branch] = axis, tree.points[tree.order[middle] * tree.features + axis]
    points, ordered, features = tree.points, tree.ordered, tree.features
    for position in range(tree.order.size):
        for axis in range(features):
            ordered[position * features + axis] = points[tree.order[position] * features + axis]
