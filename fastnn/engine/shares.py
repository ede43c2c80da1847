"""Carrying per-part arrays into a checkpoint as they lie, and back out onto any number of parts."""

from collections.abc import Sequence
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
    old, new = (
        [in_memory({name: each[name] for name in ("slots", "targets")}) for each in side] for side in (saved, shares)
    )
    degrees = np.zeros((2, 1 + max(int(each["slots"].max()) for each in old + new)), np.int64)
    for side, of_side in zip((old, new), degrees, strict=True):
        for each in side:
            count_targets(each["targets"], each["slots"], of_side)
    if not np.array_equal(*degrees):
        raise ValueError("The plastic synapses in the checkpoint do not fit those of the network; it is damaged.")
    for name in shares[0].keys() - {"slots", "targets"}:
        grouped = np.empty(degrees[0].sum(), shares[0][name].dtype)
        for side, columns, is_new in ((old, saved, False), (new, shares, True)):
            cursors = np.cumsum(degrees[0]) - degrees[0]
            for each, share in zip(side, columns, strict=True):
                regroup(each["targets"], each["slots"], cursors, np.asarray(share[name]), grouped, is_new)


def in_memory(saved: dict[Any, Any]) -> dict[Any, Any]:
    """With the values that are still datasets read."""
    return {name: np.asarray(value) if hasattr(value, "shape") else value for name, value in saved.items()}
