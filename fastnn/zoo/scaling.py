"""Scaling a published network."""

from .. import checks


def scaled(size: int, scale: float) -> int:
    return max(1, round(size * checks.number(scale, "scale", checks.POSITIVE)))
