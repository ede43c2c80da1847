"""The winner search equals float64 brute force, whichever way it takes."""

import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist

import fastnn as fnn
import naive_maps
from fastnn import machine, team
from fastnn.learn.maps import direct, search
from fastnn.learn.maps.screens import BoundScreen, TreeScreen
from map_inputs import awkward, sheet

METRICS = ["euclidean", "manhattan", "cosine"]


def force(patch, way):
    """Take one way however small the input."""

    def choose(self, rows):
        field = search.judge.Contest(self.real, **self._settings)
        if way == "tree" or field.metric == search.judge.MANHATTAN:
            return TreeScreen(field, 10**6, gaps=False)
        return BoundScreen(field, 8 if way == "subspace" and min(field.codebook.shape) >= 8 else None, 1)

    share = {"direct": 0, "direct, by rows": 1, "direct, both": 0.5}.get(way)
    patch.setattr(direct, "_plan", lambda rows, *_: None if share is None else (0, int(rows * share)))
    patch.setattr(search, "_SCREEN_SET_UP_COST", np.inf if way == "judge" else -np.inf)
    patch.setattr(search, "_FEW_ROWS", 0)
    patch.setattr(search.Search, "_choose_screen", choose)


@settings(max_examples=200)
@given(awkward([1, 7, 70, 130], [2, 3, 31, 33, 70, 150], [1, 2, 6, 9, 32, 45, 70]), st.sampled_from(METRICS))
def test_every_way_finds_what_brute_force_does(data, metric):
    rows, codebook = data
    true = naive_maps.distances(rows, codebook, metric)
    results = []
    for way in ("judge", "direct", "direct, by rows", "direct, both", "tree", "subspace", "whole space"):
        with pytest.MonkeyPatch.context() as patch:
            force(patch, way)
            nodes, distances = fnn.winners(rows, codebook, metric=metric, runner_up=True, return_distance=True)
            np.testing.assert_array_equal(fnn.winners(rows, codebook, metric=metric), nodes[:, 0])
            alone = fnn.winners(rows, codebook, metric=metric, return_distance=True)
            np.testing.assert_array_equal(alone, (nodes[:, 0], distances[:, 0]))
            results.append((nodes, distances))
    np.testing.assert_array_equal(results, [results[0]] * len(results))
    # Float64 sums in two orders can differ in their last bits.
    close = {"rtol": 1e-13, "atol": 1e-14 * (metric == "cosine")}
    np.testing.assert_allclose(distances, np.sort(true, axis=1)[:, :2], **close)
    np.testing.assert_allclose(distances, np.take_along_axis(true, nodes, axis=1), **close)
    assert (nodes[:, 0] != nodes[:, 1]).all()


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize("features", [1, 3, 40, 200])
def test_ties_go_to_the_lowest_index(features, metric):
    random = np.random.default_rng(0)
    rows, codebook = (random.integers(0, 3, (count, features)).astype(np.float32) + 1e6 for count in (2000, 300))
    codebook[150:] = codebook[:150]
    order = cdist(rows, codebook, metric.replace("manhattan", "cityblock")).argsort(axis=1, kind="stable")
    np.testing.assert_array_equal(fnn.winners(rows, codebook, metric=metric), order[:, 0])
    np.testing.assert_array_equal(fnn.winners(rows, codebook, metric=metric, runner_up=True), order[:, :2])


@pytest.mark.parametrize("offset", [0, 1e4])
@pytest.mark.parametrize(
    ("features", "noise", "screen", "is_pruned"),
    [(5, 0.1, TreeScreen, None), (200, 0.01, BoundScreen, True), (200, 30, BoundScreen, False)],
)
def test_it_prunes_where_that_helps_and_is_exact_far_from_the_origin(features, noise, screen, is_pruned, offset):
    random = np.random.default_rng(0)
    rows, codebook = ((sheet(random, count, features, noise) + offset).astype(np.float32) for count in (5000, 700))
    chosen = search.Search(codebook, rows, "euclidean", 1)._screen
    assert isinstance(chosen, screen)
    assert is_pruned is None or bool(chosen.rank) == is_pruned
    np.testing.assert_array_equal(fnn.winners(rows, codebook), cdist(rows, codebook).argmin(axis=1))


@pytest.mark.parametrize("kind", ["noise", "ties", "far clusters"])
def test_it_is_exact_where_the_tree_rules_nothing_out(kind, monkeypatch):
    monkeypatch.setattr(direct, "_plan", lambda *_: None)
    random = np.random.default_rng(0)
    points = random.integers(0, 3, (3301, 20)) if kind == "ties" else random.normal(size=(3301, 20))
    if kind == "far clusters":  # products then lose most digits of the distances within a cluster
        points[::9] += 3000
    points[5] = 1e37 if kind == "noise" else points[5]
    rows, codebook = np.split(points.astype(np.float32), [3000])
    assert isinstance(search.Search(codebook, rows, "euclidean", 1)._screen, TreeScreen)
    order = cdist(rows, codebook).argsort(axis=1, kind="stable")
    np.testing.assert_array_equal(fnn.winners(rows, codebook), order[:, 0])
    np.testing.assert_array_equal(fnn.winners(rows, codebook, runner_up=True), order[:, :2])


@pytest.mark.parametrize("features", [4, 100])
def test_threads_change_nothing(features, monkeypatch):
    monkeypatch.setattr(machine, "usable_cores", lambda: 64)
    monkeypatch.setattr(team, "WORTH_WAKING_SECONDS", 0)
    monkeypatch.setattr("fastnn.learn.maps.rows._LEAST_PIECE_SECONDS", 1e-9)
    random = np.random.default_rng(0)
    rows, codebook = sheet(random, 3001, features), sheet(random, 333, features)
    rows[::7, 1] = np.nan
    first, *others = (fnn.winners(rows, codebook, return_distance=True, threads=count) for count in (1, 2, 3, 7))
    np.testing.assert_array_equal(others, [first] * 3)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("count", [3, 70])
def test_few_rows_need_no_preparation_and_threads_keep_ties_in_order(count, metric, monkeypatch):
    random = np.random.default_rng(0)
    rows, codebook = (random.integers(1, 4, (size, 37)).astype(np.float32) for size in (count, 1000))
    codebook[500:] = codebook[:500]
    rows[1, 5] = 1 if metric == "cosine" else np.nan
    with pytest.MonkeyPatch.context() as patch:
        force(patch, "judge")
        expected = fnn.winners(rows, codebook, metric=metric, runner_up=True, return_distance=True)
    monkeypatch.setattr(machine, "usable_cores", lambda: 64)
    monkeypatch.setattr(direct, "_SHARE_COST", 1)
    monkeypatch.setattr(search, "Search", None)
    for threads in (1, 2, 7):
        found = fnn.winners(rows, codebook, metric=metric, runner_up=True, return_distance=True, threads=threads)
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("metric", METRICS)
def test_float64_rows_are_not_rounded_to_a_float32_codebook(metric, monkeypatch):
    monkeypatch.setattr(direct, "_SMALL_CODEBOOK", 0)
    codebook = np.float32([[1, 2], [3, 2], [9, 1]])
    for row in ([2 + 1e-12, 2], [2 - 1e-12, 2], [2, 2], [8.1, 1], [2 + 1e-12, np.nan], [1e39, 1e39]):
        expected = fnn.winners([row], codebook.astype(float), metric=metric)
        assert fnn.winners([row], codebook, metric=metric) == expected
    assert fnn.winners([[2 + 1e-12, 2]], codebook) == 1


def test_memory_does_not_grow_with_rows_times_nodes():
    random = np.random.default_rng(0)
    rows, codebook = random.random((200_000, 6), np.float32), random.random((2500, 6), np.float32)
    fnn.winners(rows[:1000], codebook)
    tracemalloc.start()
    fnn.winners(rows, codebook, runner_up=True, return_distance=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6


def test_tables_of_any_kind_give_the_same_winners(tmp_path):
    random = np.random.default_rng(0)
    rows, codebook = random.integers(0, 256, (500, 20)), random.integers(0, 256, (60, 20))
    np.save(tmp_path / "rows.npy", rows.astype(np.uint8))
    mapped, expected = np.load(tmp_path / "rows.npy", mmap_mode="r"), cdist(rows, codebook).argmin(axis=1)
    for table in (rows.tolist(), mapped, pd.DataFrame(rows), np.asfortranarray(rows, ">f4"), rows.astype(np.float16)):
        np.testing.assert_array_equal(fnn.winners(table, codebook.astype(np.uint8).reshape(6, 10, 20)), expected)
    assert fnn.winners(rows[:0], codebook).shape == (0,)
    hidden = random.random(rows.shape) < 0.2
    expected = naive_maps.distances(np.where(hidden, np.nan, rows), codebook).argmin(axis=1)
    for table in (np.ma.array(rows, mask=hidden), pd.DataFrame(rows, dtype="Int64").mask(hidden)):
        np.testing.assert_array_equal(fnn.winners(table, codebook), expected)


def test_a_zero_vector_is_at_cosine_distance_one():
    random = np.random.default_rng(0)
    rows, codebook = -random.random((400, 20)), random.random((100, 20))
    rows[5] = 0
    assert [each[5] for each in fnn.winners(rows, codebook, metric="cosine", return_distance=True)] == [0, 1]
    codebook[7] = 0
    assert np.delete(fnn.winners(rows, codebook, metric="cosine"), 5).tolist() == [7] * 399


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("count", "features"), [(9, 3), (9000, 3), (9000, 50)])
def test_the_first_unusable_row_is_named(count, features, metric):
    random = np.random.default_rng(0)
    rows, codebook = random.random((count, features)), random.random((200, features))
    rows[-1] = np.nan
    with pytest.raises(ValueError, match=f"In X, row {count - 1} has nothing but missing values"):
        fnn.winners(rows, codebook, metric=metric)
    rows[4, 1:3] = np.nan, -np.inf
    with pytest.raises(ValueError, match="In X, row 4 holds -inf in column 2"):
        fnn.winners(rows, codebook, metric=metric)


@pytest.mark.parametrize(
    ("rows", "codebook", "options", "message"),
    [
        ([1, 2], [[1, 2]], {}, r"X has shape \(2,\)"),
        ([[1, 2]], [[1, 2, 3]], {}, r"codebook has shape \(1, 3\) and X has \(1, 2\)"),
        ([[1, 2]], np.zeros((0, 2)), {}, "at least one"),
        ([[1, 2], [3]], [[1, 2]], {}, "X must be a regular table"),
        ([["a", "b"]], [[1, 2]], {}, "must hold real numbers"),
        ([[1j, 2]], [[1, 2]], {}, "must hold real numbers"),
        (sparse.eye(2), [[1, 2]], {}, "toarray"),
        ([[1, 1e200]], [[1, 2]], {}, "row 0 holds 1e.200 in column 1"),
        ([[1, 2]], [[1, 2], [np.inf, 2]], {}, "In codebook, row 1 holds inf"),
        ([[1, 2]], [[1, 2], [np.nan, 2]], {}, "In codebook, row 1 has a missing value"),
        ([[1, 2]], [[1, 2]], {"runner_up": True}, "at least two rows"),
        ([[1, 2]], [[1, 2]], {"metric": "l2"}, "metric='l2' must be one of"),
        ([[1, 2]], [[1, 2]], {"threads": 0}, "threads=0"),
        ([[1, 2]], [[1, 2]], {"return_distance": "yes"}, "True or False"),
    ],
)
def test_wrong_arguments_are_explained(rows, codebook, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fnn.winners(rows, codebook, **options)


@pytest.mark.parametrize("way", ["judge", "direct", "direct, by rows"])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_missing_values_hide_no_fault_of_the_codebook(way, value, monkeypatch):
    force(monkeypatch, way)
    with pytest.raises(ValueError, match="In codebook, row 1"):
        fnn.winners([[np.nan, 2]], [[1, 3], [value, 2]])


def test_it_does_not_import_scikit_learn():
    code = "import sys, fastnn; print(fastnn.winners([[3.0]], [[0.0], [4.0]]), 'sklearn' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[1] False\n"


def near_ties(features, reach):
    """Rows that lie about midway between two nodes, so that the rounding of products could swap them."""
    random = np.random.default_rng(features)
    codebook = random.choice([-1, 1], (603, features)) + random.normal(0, 0.1, (603, features))
    first = random.integers(603, size=6001)
    second = cdist(codebook, codebook).argsort(axis=1)[first, 1]
    shares = 0.5 + random.normal(size=(6001, 1)) * 10 ** random.uniform(-7, 0, (6001, 1))
    rows = codebook[first] * shares + codebook[second] * (1 - shares)
    far = random.random(6001) < 0.7
    rows[far] = random.normal(0, reach, rows[far].shape)
    return rows, codebook


@pytest.mark.parametrize("reach", [0.01, 1, 1000])
@pytest.mark.parametrize("features", [13, 40, 91])
def test_rounded_products_never_choose_between_close_nodes(features, reach):
    rows, codebook = near_ties(features, reach)
    assert not direct.suits(rows, codebook)
    true = cdist(rows, codebook)
    for runner_up in (False, True):
        nodes = fnn.winners(rows, codebook, runner_up=runner_up).reshape(len(rows), -1)
        np.testing.assert_allclose(np.take_along_axis(true, nodes, 1), np.sort(true)[:, : 1 + runner_up], rtol=1e-13)


@pytest.mark.parametrize("kind", ["outliers", "copies", "near copies", "one node"])
def test_products_leave_out_outliers_and_copies_but_lose_no_winner(kind, monkeypatch):
    force(monkeypatch, "tree")
    random = np.random.default_rng(0)
    rows, codebook = random.normal(size=(3000, 24)), random.normal(size=(200, 24))
    if kind == "outliers":
        codebook[:4] *= [[8], [10], [30], [1000]]
        rows[:40] = codebook[np.arange(40) % 4] * np.linspace(0.4, 0.7, 40)[:, None]  # about as near as the others
    elif kind == "one node":
        codebook[:] = codebook[0]
    else:
        codebook[100:] = random.permutation(codebook[:100]) + 1e-10 * (kind == "near copies")
    order = cdist(rows, codebook).argsort(axis=1, kind="stable")
    np.testing.assert_array_equal(fnn.winners(rows, codebook), order[:, 0])
    np.testing.assert_array_equal(fnn.winners(rows, codebook, runner_up=True), order[:, :2])
    if kind in ("outliers", "copies"):
        ready = search.Search(codebook, rows, "euclidean", 1)
        assert ready._screen(ready.contest(rows, *search._results(3000, 1)), False) < 1000  # the rows left open


def test_it_is_exact_on_a_processor_without_products_of_pairs(tmp_path):
    rows, codebook = near_ties(13, 1)
    np.savez(tmp_path / "given.npz", X=rows, codebook=codebook)
    code = "import numpy, fastnn; numpy.save('found.npy', fastnn.winners(**numpy.load('given.npz')))"
    settings = os.environ | {"NUMBA_CPU_NAME": "generic"}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=settings, check=True)
    np.testing.assert_array_equal(np.load(tmp_path / "found.npy"), fnn.winners(rows, codebook))
