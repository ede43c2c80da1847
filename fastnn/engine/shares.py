"""Carrying per-part arrays into a checkpoint as they lie, and back out onto any number of parts."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fastnn_kernels.resuming import count_targets, regroup

Share = dict[str, Any]
"""One part's arrays. "keys" names, in ascending order, what lies along the last axis of the others."""


def take_over(saved: Sequence[Share], shares: Sequence[Share]) -> None:
    """Copy into each share what the saved ones have under its keys."""
    for old in map(in_memory, saved):
        for share in shares if old["keys"].size else ():
            theirs = np.searchsorted(old["keys"], share["keys"]).clip(max=old["keys"].size - 1)
            mine = np.flatnonzero(old["keys"][theirs] == share["keys"])
            for name in share.keys() - {"keys"}:
                share[name][..., mine] = old[name][..., theirs[mine]]


def take_over_synapses(saved: Sequence[Share], shares: Sequence[Share]) -> None:
    """The same for arrays with a value for each synapse. "targets" has the position of each one's target in "slots".

    However neurons are dealt to parts, the synapses onto one target lie in the same order.
    """
    size = 1 + max(int(np.max(each["slots"])) for each in (*saved, *shares))
    degrees, is_own = np.zeros((2, size), np.int64), np.zeros(size, bool)
    for side, of_side in zip((saved, shares), degrees, strict=True):
        for share in side:
            count_targets(np.asarray(share["targets"]), np.asarray(share["slots"]), of_side)
    for share in shares:
        is_own[share["slots"]] = True
    if not np.array_equal(degrees[0] * is_own, degrees[1]):
        raise ValueError("The plastic synapses in the checkpoint do not fit those of the network; it is damaged.")
    for name in shares[0].keys() - {"slots", "targets"}:
        grouped = np.empty(degrees[1].sum(), shares[0][name].dtype)
        for side in (saved, shares):
            cursors = np.where(is_own, np.cumsum(degrees[1]) - degrees[1], -1)
            for share in (each for each in side if is_own[np.asarray(each["slots"])].any()):
                targets, slots, column = (np.asarray(share[key]) for key in ("targets", "slots", name))
                regroup(targets, slots, cursors, column, grouped, side is shares)


def lists_of_shares(saved: Any) -> Iterator[list[Share]]:
    """Those within what a simulator saves. All else in it is the same on every rank."""
    if isinstance(saved, list) and saved and isinstance(saved[0], dict) and saved[0].keys() & {"keys", "slots"}:
        yield saved
    elif isinstance(saved, list | dict):
        for each in saved.values() if isinstance(saved, dict) else saved:
            yield from lists_of_shares(each)


def in_memory(saved: dict[Any, Any]) -> dict[Any, Any]:
    """With the values that are still datasets read."""
    return {name: np.asarray(value) if hasattr(value, "shape") else value for name, value in saved.items()}
