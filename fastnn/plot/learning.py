"""Figures of training."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .axes import axes_for, last_step, literal

_WORTH_A_LOG_SCALE = 30


def learning_curve(models: Any, *, ax: Axes | None = None) -> Axes:
    """The training loss by epoch, of one fitted model, pipeline or search, or of several in a mapping from their names.

    Validation scores from early stopping are dashed, on a second scale.
    """
    named = models if isinstance(models, Mapping) else {"Training loss": models}
    named = {str(name): last_step(model)[0] for name, model in named.items()}
    for model in named.values():
        if not len(getattr(model, "loss_curve_", ())):
            raise ValueError(f"This {type(model).__name__} has no loss_curve_; give a model that has been fitted.")
    ax, lines, labels = axes_for(ax), [], []
    validated = {
        name: scores for name, model in named.items() if (scores := getattr(model, "validation_scores_", None))
    }
    right = ax.twinx() if validated else ax
    for name, model in named.items():
        epochs = np.arange(1, len(model.loss_curve_) + 1)
        lines += ax.plot(epochs, model.loss_curve_, marker="o" if epochs.size == 1 else "")
        labels.append(literal(name))
        if name in validated:
            lines += right.plot(epochs[-len(validated[name]) :], validated[name], "--", color=lines[-1].get_color())
            labels.append(literal(f"{name}, validation") if len(named) > 1 else "Validation score")
    losses = [loss for model in named.values() for loss in model.loss_curve_]
    is_wide = bool(losses) and 0 < _WORTH_A_LOG_SCALE * min(losses) < max(losses)
    right.set_ylabel("Validation score")
    ax.set(xlabel="Epoch", ylabel="Training loss", yscale="log" if is_wide else "linear")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if len(lines) > 1:
        right.legend(lines, labels, loc="center right", frameon=False, fontsize="small")
    return ax
