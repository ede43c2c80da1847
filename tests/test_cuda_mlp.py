"""Training on a GPU against training on the CPU."""

import os
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
import scipy.sparse
from sklearn.base import clone

import fastnn as fnn
from fastnn.learn import feedforward_cuda
from fastnn.learn.backprop import passes
from fastnn_kernels.cuda import target
from fastnn_kernels.cuda.layers import feedforward
from naive_learning import flat, unconverged, weights

pytestmark = unconverged
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(11, 5))
CLASSES, VALUES = np.arange(11) % 3, RANDOM.random((11, 2)) * (np.arange(11) % 4 > 0)[:, None]
SMALL = {"hidden_layer_sizes": 6, "batch_size": 8, "max_iter": 1, "alpha": 0.3, "learning_rate_init": 0.05}


def on_both(model, X, y, **given):
    model.set_params(random_state=0)
    return [clone(model).set_params(device=device).fit(X, y, **given) for device in ("cuda", "cpu")]


def assert_alike(ours, theirs, tolerance=1e-11):
    np.testing.assert_allclose(weights(ours), weights(theirs), atol=tolerance)
    np.testing.assert_allclose(ours.loss_curve_, theirs.loss_curve_, rtol=tolerance)


@pytest.mark.parametrize(
    ("y", "options"),
    [
        (CLASSES, {"hidden_layer_sizes": (9, 3), "max_iter": 2}),
        (CLASSES, {"activation": "tanh", "loss": "squared_error", "solver": "sgd"}),
        (CLASSES, {"activation": "logistic", "loss": "squared_error", "output_activation": "logistic"}),
        (CLASSES, {"masks": [RANDOM.random((5, 6)) < 0.5, RANDOM.random((6, 3)) < 0.5]}),
        (CLASSES, {"early_stopping": True, "validation_fraction": 0.3, "max_iter": 2}),
        (CLASSES > 0, {"hidden_layer_sizes": (), "batch_size": 1, "solver": "sgd", "nesterovs_momentum": False}),
        (np.arange(11) % 7, {"hidden_layer_sizes": (), "solver": "lbfgs", "max_iter": 2}),
        (VALUES, {"activation": "identity", "batch_size": "full"}),
        (VALUES, {"loss": "poisson", "solver": "sgd", "learning_rate": "invscaling", "max_iter": 2}),
    ],
    ids=lambda each: ",".join(each) if isinstance(each, dict) else "",
)
def test_training_follows_the_cpu(y, options):
    model = (fnn.MLPRegressor if y is VALUES else fnn.MLPClassifier)(**SMALL | options)
    assert_alike(*on_both(model, X, y, sample_weight=np.arange(1, 12) if "solver" in options else None))


def test_gradients_follow_the_cpu():
    model = fnn.MLPClassifier(**SMALL).fit(X, CLASSES)
    expected = flat(model.gradients(X, CLASSES))
    np.testing.assert_allclose(flat(model.set_params(device="cuda").gradients(X, CLASSES)), expected, atol=1e-14)


def test_an_epoch_is_one_launch_that_keeps_to_single_precision_and_to_registers(launches):
    ours, theirs = on_both(fnn.MLPClassifier(**SMALL | {"max_iter": 2}), X.astype(np.float32), CLASSES)
    assert_alike(ours, theirs, 1e-5)
    assert ours.coefs_[0].dtype == np.float32
    assert [each.name for each in launches] == ["run_steps"] * 2
    # The last kind of load could miss what other blocks have written.
    for unwanted in ("fma.rn.f64", "div.rn.f64", "sqrt.rn.f64", ".local", "call", "ld.global.u8", "ld.global.nc"):
        assert unwanted not in launches[0].ptx


def test_training_goes_on_across_launches_files_and_devices(launches, monkeypatch, tmp_path):
    monkeypatch.setattr(passes, "CALL_SECONDS", 0)
    model = fnn.MLPClassifier(**SMALL, warm_start=True, random_state=0).fit(X, CLASSES)
    fnn.save(model.set_params(device="cuda").fit(X, CLASSES), tmp_path / "model.h5")
    assert len(launches) == 2
    ours = fnn.load(tmp_path / "model.h5").set_params(device="cpu").partial_fit(X, CLASSES)
    assert_alike(ours, fnn.MLPClassifier(**SMALL | {"max_iter": 3}, random_state=0).fit(X, CLASSES))


@pytest.fixture
def three_blocks(monkeypatch, on_gpu):
    """The simulator runs one block after another. Here they run side by side, each with its own shared memory."""
    monkeypatch.setattr(target, "multiprocessors", lambda: 3)
    monkeypatch.setattr(feedforward_cuda, "_PRODUCTS_IN_BLOCK", 1)
    if on_gpu:
        return
    from numba.cuda.simulator import kernel, kernelapi

    run, add, running, memories = kernel.BlockManager.run, kernelapi.FakeCUDAAtomic.add, [], {}

    def start(manager, block, *arguments):
        running.append(threading.Thread(target=run, args=(manager, block, *arguments), daemon=True))
        running[-1].start()
        while block[0] == 2 and running:
            running.pop().join(100)

    def shared(memory, shape, dtype):
        size = memory._dynshared_size // dtype.itemsize
        return memories.setdefault(threading.current_thread().blockIdx.x, np.full(size, np.nan, dtype))

    monkeypatch.setattr(kernel.BlockManager, "run", start)
    monkeypatch.setattr(kernelapi.FakeCUDAShared, "array", shared)
    monkeypatch.setattr(kernelapi.FakeCUDAAtomic, "add", lambda *given: time.sleep(1e-3) or add(*given))


def test_blocks_share_the_work_and_wait_for_each_other(three_blocks, launches):
    model = fnn.MLPClassifier(**SMALL | {"hidden_layer_sizes": (18, 5), "batch_size": 9})
    assert_alike(*on_both(model, X, CLASSES))
    assert [each.blocks for each in launches] == [3]


@pytest.mark.parametrize(("across", "down"), [(0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (0, 2)])
def test_every_shape_of_tile_gives_the_same(across, down, monkeypatch):
    monkeypatch.setattr(feedforward_cuda.DeviceLearner, "_cost", lambda _, task, *shape: (shape != (across, down), 1))
    assert_alike(*on_both(fnn.MLPRegressor(**SMALL | {"hidden_layer_sizes": 9, "batch_size": 11}), X, VALUES))


def test_blocks_of_several_warps_follow_the_cpu(monkeypatch):
    monkeypatch.setattr(feedforward_cuda, "_SIMULATED_THREADS", 64)
    rows, y = RANDOM.normal(size=(35, 3)), np.arange(35)
    assert_alike(*on_both(fnn.MLPClassifier(**SMALL | {"batch_size": 35}), rows, y))


def test_a_block_that_waits_in_vain_gives_up(monkeypatch, on_gpu):
    if on_gpu:
        pytest.skip("a card runs all the blocks at once")
    monkeypatch.setattr(target, "multiprocessors", lambda: 2)
    monkeypatch.setattr(feedforward_cuda, "_PRODUCTS_IN_BLOCK", 1)
    monkeypatch.setattr(feedforward, "_PATIENCE", 5)
    with pytest.raises(RuntimeError, match="needs 2 of the GPU's multiprocessors"):
        fnn.MLPRegressor(**SMALL | {"hidden_layer_sizes": ()}, device="cuda").fit(X, VALUES)


@pytest.mark.parametrize(("sizes", "batch"), [((256,), 32), ((300, 70), 1000), ((33,), 1)])
def test_large_layers_follow_the_cpu_and_repeat_exactly(sizes, batch, on_gpu):
    if not on_gpu:
        pytest.skip("too large for the simulator")
    rows, y = RANDOM.normal(size=(2500, 784)), np.arange(2500) % 40
    ours, theirs = on_both(fnn.MLPClassifier(sizes, "tanh", solver="sgd", batch_size=batch, max_iter=2), rows, y)
    assert_alike(ours, theirs, 1e-8)
    np.testing.assert_array_equal(weights(clone(ours).fit(rows, y)), weights(ours))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # the simulator's arithmetic is NumPy's
def test_what_cannot_be_trained_is_refused(monkeypatch):
    model = fnn.MLPRegressor(**SMALL, device="cuda")
    with pytest.raises(NotImplementedError, match="A sparse X is not available with device='cuda'"):
        model.fit(scipy.sparse.csr_array(X), VALUES)
    with pytest.raises(ValueError, match="Input X contains NaN"):
        model.fit(np.where(X > 1, np.nan, X), VALUES)
    with pytest.raises(ValueError, match="training diverged"):
        clone(model).set_params(solver="sgd", learning_rate_init=1e6).fit(X, VALUES)
    with pytest.raises(ValueError, match="device='gpu' must be one of 'cpu', 'cuda'"):
        fnn.MLPRegressor(device="gpu").fit(X, VALUES)
    monkeypatch.setattr(target, "free_memory", lambda: 100)
    with pytest.raises(MemoryError, match="on the GPU"):
        model.fit(X, VALUES)


def test_without_a_gpu_a_model_predicts_but_does_not_train(tmp_path):
    fnn.save(fnn.MLPClassifier(**SMALL).fit(X, CLASSES).set_params(device="cuda"), tmp_path / "model.h5")
    code = "import fastnn, sys; m = fastnn.load(sys.argv[1]); print(m.predict([[0] * 5]).shape); m.fit([[0]], [0])"
    hidden = os.environ | {"NUMBA_ENABLE_CUDASIM": "0", "CUDA_VISIBLE_DEVICES": ""}
    command = [sys.executable, "-c", code, tmp_path / "model.h5"]
    done = subprocess.run(command, env=hidden, capture_output=True, text=True, check=False)
    assert done.stdout == "(1,)\n"
    assert "MLPClassifier: device='cuda' cannot be used" in done.stderr
