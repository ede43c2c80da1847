"""The winner search and the map's rules, straight from their definitions, in float64."""

import numpy as np


def distances(rows, codebook, metric="euclidean"):
    rows, codebook = np.asarray(rows, float)[:, None], np.asarray(codebook, float)[None]
    if metric == "euclidean":
        return np.sqrt(np.nansum((rows - codebook) ** 2, axis=2))
    if metric == "manhattan":
        return np.nansum(abs(rows - codebook), axis=2)
    lengths = np.sqrt(np.nansum(rows**2, axis=2)) * np.sqrt((codebook**2 * ~np.isnan(rows)).sum(axis=2))
    return 1 - np.nansum(rows * codebook, axis=2) / np.where(lengths > 0, lengths, np.inf)


def lattice_distances(shape, grid, toroidal):
    """Between all nodes. On a torus, to the nearest of nine copies."""
    height, shift = (0.75**0.5, 0.5) if grid == "hexagonal" else (1, 0)
    places = np.array([(column + shift * (row % 2), row * height) for row, column in np.ndindex(shape)])
    copies = [(i * shape[1], j * shape[0] * height) for i in (-1, 0, 1) for j in (-1, 0, 1)] if toroidal else [(0, 0)]
    return np.min([distances(places, places + copy) for copy in copies], axis=0)


def neighbourhood(apart, sigma, kind):
    if kind == "gaussian":
        return np.exp(-(apart**2) / (2 * sigma**2))
    return 1.0 * (apart <= (sigma if kind else 0) + 1e-9)


def _as_learnt(rows, metric):
    return rows / np.sqrt(np.nansum(rows**2, axis=1, keepdims=True)) if metric == "cosine" else rows


def batch_epoch(weights, rows, apart, sigma, kind, metric):
    influence = neighbourhood(apart, sigma, kind)[:, distances(rows, weights, metric).argmin(axis=1)]
    totals, sums = influence @ ~np.isnan(rows), influence @ np.nan_to_num(_as_learnt(rows, metric))
    return np.divide(sums, totals, out=weights.copy(), where=totals > 1e-80)


def online_epoch(weights, rows, apart, sigmas, rates, kind, metric):
    for row, sigma, rate in zip(_as_learnt(rows, metric), sigmas, rates, strict=True):
        pull = rate * neighbourhood(apart[distances([row], weights, metric).argmin()], sigma, kind)
        weights = weights + pull[:, None] * np.nan_to_num(row - weights)
    return weights
