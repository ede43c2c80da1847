"""Random spike trains, and surrogates of given ones."""

from .spikes.generators import correlated, gamma, jitter, poisson, shuffle_intervals

__all__ = ["correlated", "gamma", "jitter", "poisson", "shuffle_intervals"]
