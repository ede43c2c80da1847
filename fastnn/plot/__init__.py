"""Figures. Each function takes `ax=`, and returns the Matplotlib axes that it drew on."""

from .spikes import overview, raster, rate, trace

__all__ = ["overview", "raster", "rate", "trace"]
