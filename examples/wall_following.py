"""A robot on a grid follows walls clockwise. One unit learns when to move east, from the eight cells around."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

import fastnn as fnn

ROOM = """\
################
#.......###....#
#.......###....#
#..............#
#...####.......#
#...####....####
#...##......####
#...##.........#
#..............#
#..............#
################"""
WALLS = np.array([[cell == "#" for cell in row] for row in ROOM.split()])
AROUND = np.array([(-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1)])
"""Steps in rows and columns, clockwise from the north-west."""


def readings() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The free cells, which of their neighbours are walls, and whether the teacher moves east there."""
    cells = np.argwhere(~WALLS)
    sensed = WALLS[tuple((cells[:, None] + AROUND).T)].T
    return cells, sensed, (sensed[:, 1] | sensed[:, 2]) & ~(sensed[:, 3] | sensed[:, 4])


def figure(brief: bool = False) -> Figure:
    cells, sensed, goes_east = readings()
    model = fnn.Perceptron(random_state=0).fit(sensed, goes_east)
    unit = model.to_tlu()
    fig, (room, weights) = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained", width_ratios=(3, 2))
    room.imshow(WALLS, cmap="Greys", vmax=1.5)
    room.scatter(*cells[unit(sensed) == 1].T[::-1], marker=">")
    room.set(title=f"Where the unit says east, after {model.n_iter_} epochs", xticks=[], yticks=[])
    grid = np.full((3, 3), np.nan)
    grid[tuple(AROUND.T + 1)] = unit.weights
    weights.imshow(grid, cmap="coolwarm", vmin=-5, vmax=5)
    for (row, column), weight in zip(AROUND + 1, unit.weights, strict=True):
        weights.text(column, row, f"{weight:g}", ha="center", va="center")
    weights.set(title=f"Its weights; the threshold is {unit.threshold:g}", xticks=[], yticks=[])
    return fig


if __name__ == "__main__":
    figure().savefig("wall_following.png", dpi=120)
