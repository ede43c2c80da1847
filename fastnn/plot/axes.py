"""What all figures share."""

from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

MOST_LABELS = 12


def axes_for(ax: Axes | None) -> Axes:
    return plt.subplots(layout="constrained")[1] if ax is None else ax


def literal(text: str) -> str:
    """A user's name, kept from Matplotlib's mathtext."""
    return text.replace("$", r"\$")


def legend(ax: Axes, lines: list[Any], labels: list[str]) -> None:
    if 1 < len(lines) <= MOST_LABELS:
        ax.legend(lines, map(literal, labels), loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")
