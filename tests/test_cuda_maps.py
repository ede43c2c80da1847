"""The winner search and the batch map on a GPU give what the CPU gives."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import fastnn as fnn
import naive_maps
from fastnn.learn.maps.gpu import batch, search, transfer
from fastnn_kernels.cuda import target
from fastnn_kernels.cuda.maps import judge, tiles
from map_inputs import awkward, sheet

# The simulator computes with NumPy's scalars, which warn of the infinities that a card passes over.
pytestmark = pytest.mark.filterwarnings("ignore:(overflow|invalid value) encountered:RuntimeWarning")
METRICS = ["euclidean", "manhattan", "cosine"]


@pytest.fixture
def small_tiles(monkeypatch, on_gpu):
    """So that the simulator can afford several tiles, steps, bands and shares."""
    if on_gpu:
        return
    for name, value in {"SIDE": 2, "EACH": 4, "TILE": 8, "STEP": 2, "QUAD": 2, "FETCHED": 4, "TEAMS": 2}.items():
        for module in (tiles, judge):
            if hasattr(module, name):
                monkeypatch.setattr(module, name, value)
    monkeypatch.setattr(transfer, "BLOCK", 8)
    monkeypatch.setattr(search, "_JUDGES_PER_MULTIPROCESSOR", 2)
    monkeypatch.setattr(batch, "_ROWS_PER_SHARE", 5)


def assert_same_search(rows, codebook, **options):
    ours, expected = (fnn.winners(rows, codebook, return_distance=True, device=on, **options) for on in ("cuda", "cpu"))
    np.testing.assert_array_equal(ours[0], expected[0])
    np.testing.assert_allclose(ours[1], expected[1], rtol=1e-13, atol=1e-14)


@pytest.mark.usefixtures("small_tiles")
@settings(max_examples=70)
@given(awkward([1, 7, 10], [2, 3, 9, 21], [1, 2, 5]), st.sampled_from(METRICS), st.booleans())
def test_it_finds_what_brute_force_does(data, metric, runner_up):
    rows, codebook = data
    true = naive_maps.distances(rows, codebook, metric)
    found = fnn.winners(rows, codebook, metric=metric, runner_up=runner_up, return_distance=True, device="cuda")
    nodes, distances = (each.reshape(len(rows), -1) for each in found)
    close = {"rtol": 1e-13, "atol": 1e-14 * (metric == "cosine")}  # float64 sums in two orders
    np.testing.assert_allclose(distances, np.sort(true, axis=1)[:, : 1 + runner_up], **close)
    np.testing.assert_allclose(distances, np.take_along_axis(true, nodes, axis=1), **close)
    assert not runner_up or (nodes[:, 0] != nodes[:, 1]).all()


@pytest.mark.usefixtures("small_tiles")
@pytest.mark.parametrize("runner_up", [False, True])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_ties_go_to_the_lowest_index_far_from_the_origin(metric, runner_up):
    rows, codebook = np.split(np.random.default_rng(0).integers(0, 3, (40, 3)).astype(np.float32) + 1e6, [8])
    codebook[16:] = codebook[:16]
    assert_same_search(rows, codebook, metric=metric, runner_up=runner_up)


@pytest.mark.usefixtures("small_tiles")
def test_close_calls_that_float32_gets_wrong_are_put_right():
    points = np.random.default_rng(0).normal(size=(44, 3))
    points[::3] += 1e4
    assert_same_search(points[:20], points[20:])


@pytest.mark.usefixtures("small_tiles")
@pytest.mark.parametrize(("metric", "gap"), [*((metric, 0) for metric in METRICS), ("euclidean", np.nan)])
def test_the_screen_settles_clear_wins(metric, gap):
    rows, nodes = np.split(np.random.default_rng(0).normal(5, 1, (30, 4)), [10])
    rows[3, 1] += gap
    codebook = search.Codebook(nodes, nodes, metric, 1)
    found = search.Table(rows, codebook).find(wants_distances=False)[0]
    np.testing.assert_array_equal(found[:, 0], fnn.winners(rows, nodes, metric=metric))
    assert codebook.frame.flags.copy_to_host()[tiles.QUEUED] == 0


@pytest.mark.usefixtures("small_tiles")
def test_a_zero_vector_is_at_cosine_distance_one():
    random = np.random.default_rng(0)
    rows, codebook = -random.random((4, 3)), random.random((11, 3))
    rows[2] = 0
    assert_same_search(rows, codebook, metric="cosine")
    codebook[7] = 0
    assert_same_search(rows, codebook, metric="cosine")


def test_tiles_of_full_size(on_gpu):
    random = np.random.default_rng(0)
    cases = [(5000, 1500, features, metric) for features in (6, 200) for metric in METRICS]
    for rows, nodes, features, metric in cases if on_gpu else [(100, 110, 7, "euclidean")]:
        points = (sheet(random, rows + nodes, features) + 1e4).astype(np.float32)
        points[rows + 5] = points[rows + 90] = points[3]
        assert_same_search(points[:rows], points[rows:], metric=metric)


@pytest.mark.usefixtures("small_tiles")
def test_the_screens_keep_their_tiles_in_registers_and_in_single_precision(launches):
    for first, metric in ((1, "euclidean"), (np.nan, "euclidean"), (1, "manhattan")):
        fnn.winners([[first, 2]], [[3, 4]], metric=metric, device="cuda")
    screens = {each.name: each for each in launches if each.name.startswith("screen")}
    assert len(screens) == 3
    for ptx in (each.ptx for each in screens.values()):
        assert [word for word in (".local", "cvt.f64", "ld.shared.f32", "call") if word in ptx] == []
        assert "ld.shared.v4.f32" in ptx
    assert screens["screen_by_products"].ptx.count("fma.rn.f32") >= 64


@pytest.mark.usefixtures("small_tiles")
@pytest.mark.parametrize("stage_bytes", [8, 64])
def test_tables_of_any_kind_go_through_in_pieces(stage_bytes, monkeypatch, launches):
    monkeypatch.setattr(search, "_PIECE_BYTES", 1000)
    monkeypatch.setattr(transfer, "_STAGE_BYTES", stage_bytes)
    rows, codebook = np.split(np.random.default_rng(0).integers(0, 256, (22, 3), np.uint8), [17])
    assert_same_search(np.asfortranarray(rows), codebook, runner_up=True)
    assert [each.name for each in launches].count("place_rows") > 2
    assert fnn.winners(rows[:0], codebook, runner_up=True, device="cuda").shape == (0, 2)


@pytest.mark.usefixtures("small_tiles")
@pytest.mark.parametrize(
    ("rows", "codebook", "message"),
    [
        ([[1, 2], [np.nan, np.nan]], [[1, 2]], "In X, row 1 has nothing but missing values"),
        ([[1, 2], [np.nan, -np.inf]], [[1, 2]], "In X, row 1 holds -inf in column 1"),
        ([[1, 2]], [[1, 2], [np.nan, 2]], "In codebook, row 1 has a missing value"),
    ],
)
def test_unusable_rows_are_named(rows, codebook, message):
    with pytest.raises(ValueError, match=message):
        fnn.winners(rows, codebook, device="cuda")


def assert_same_map(som, expected):
    for name in ("weights_", "loss_curve_", "_summary", "_summary_counts"):
        np.testing.assert_allclose(getattr(som, name), getattr(expected, name), rtol=1e-9, atol=1e-9, err_msg=name)


@pytest.mark.usefixtures("small_tiles")
@settings(max_examples=20)
@given(
    shape=st.sampled_from([(1, 1), (1, 5), (2, 3), (4, 2)]),
    grid=st.sampled_from(["rectangular", "hexagonal"]),
    toroidal=st.booleans(),
    neighbourhood=st.sampled_from(["gaussian", "bubble", None]),
    metric=st.sampled_from(METRICS),
    sigma=st.sampled_from([2.0, 1.0, 0.4, 0.08]),
    has_gaps=st.booleans(),
)
def test_an_epoch_is_the_cpus(shape, sigma, has_gaps, **options):
    random = np.random.default_rng(0)
    X, init = random.normal(1, 2, (11, 3)), random.normal(1, 2, (*shape, 3))
    X[::3, 1] = np.nan if has_gaps else X[::3, 1]
    som, expected = (
        fnn.SOM(init=init, sigma_end=sigma, max_iter=1, device=device, **options).fit(X) for device in ("cuda", "cpu")
    )
    assert_same_map(som, expected)
    true = naive_maps.distances(X, som.weights_.reshape(-1, 3), som.metric)
    np.testing.assert_allclose(true[np.arange(11), som.labels_], true.min(axis=1), atol=1e-12)


@pytest.mark.usefixtures("small_tiles")
def test_a_map_is_learnt_in_pieces_scored_and_saved_as_on_the_cpu(tmp_path):
    X = np.random.default_rng(0).normal(size=(20, 2))
    X[:10:4, 0] = np.nan
    som, expected = (
        fnn.SOM((2, 3), max_iter=2, device=device).partial_fit(X[:10]).partial_fit(X[10:]) for device in ("cuda", "cpu")
    )
    assert_same_map(som, expected)
    np.testing.assert_array_equal(som.labels_, expected.labels_)
    assert som.topographic_error(X) == expected.topographic_error(X)
    assert som.quantization_error(X) == pytest.approx(expected.quantization_error(X))
    fnn.save(som, tmp_path / "map.h5")
    np.testing.assert_array_equal(fnn.load(tmp_path / "map.h5").set_params(device="cpu").predict(X), som.predict(X))


@pytest.mark.usefixtures("small_tiles")
def test_rows_go_up_once_if_they_fit_and_the_map_is_the_same_if_not(monkeypatch, launches):
    X = np.random.default_rng(0).normal(size=(23, 2)).astype(np.float32)
    som = fnn.SOM((2, 2), max_iter=2, device="cuda")
    whole = som.fit(X).weights_.tobytes(), som.loss_curve_, som.labels_.tolist()
    assert [each.name for each in launches].count("place_rows") == 1
    np.testing.assert_allclose(som.weights_, fnn.SOM((2, 2), max_iter=2).fit(X).weights_, rtol=1e-6)
    monkeypatch.setattr(batch, "Table", lambda *arguments: search.Table(*arguments, most_bytes=1300))
    assert (som.fit(X).weights_.tobytes(), som.loss_curve_, som.labels_.tolist()) == whole
    assert [each.name for each in launches].count("place_rows") > 6


@pytest.mark.parametrize("options", [{}, {"grid": "hexagonal", "toroidal": True}, {"neighbourhood": "bubble"}])
def test_a_large_map_is_the_same_in_every_run(options, on_gpu):
    if not on_gpu:
        pytest.skip("only a card can show a race between blocks")
    X = sheet(np.random.default_rng(0), 100_000, 50)
    first, second, cpu = (fnn.SOM((30, 34), device=device, **options).fit(X) for device in ("cuda", "cuda", "cpu"))
    np.testing.assert_array_equal(first.weights_, second.weights_)
    assert first.loss_curve_ == pytest.approx(cpu.loss_curve_, rel=0.01)


def test_what_the_gpu_cannot_do_is_refused_by_name(monkeypatch):
    with pytest.raises(NotImplementedError, match="algorithm='online' is not available with device='cuda'"):
        fnn.SOM(algorithm="online", device="cuda").fit([[1.0], [2.0]])
    with pytest.raises(ValueError, match="winners: device='gpu' must be one of"):
        fnn.winners([[1]], [[1]], device="gpu")
    monkeypatch.setattr(target, "free_memory", lambda: 1e5)
    with pytest.raises(MemoryError, match="A codebook of 10,000 x 3 values"):
        fnn.winners(np.ones((1, 3)), np.ones((10_000, 3)), device="cuda")
    with pytest.raises(MemoryError, match="A map of 900 x 3 weights"):
        fnn.SOM((30, 30), device="cuda").fit(np.eye(3))
