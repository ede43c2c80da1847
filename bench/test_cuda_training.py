"""`mlp-32` on a GPU, beside PyTorch on the same card. The peers' Python needs a build of PyTorch for CUDA."""

import json
import math

import numpy as np
import pytest

import fastnn as fnn
from test_learning import epoch_seconds, images

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def test_an_epoch_on_the_gpu(on_gpu, full, peers, report, tmp_path):
    if not on_gpu:
        pytest.skip("needs a GPU")
    X, y = images(full)
    model = fnn.MLPClassifier(256, batch_size=32, n_iter_no_change=math.inf, random_state=0, max_iter=1)
    expected = model.fit(X, y).loss_
    epoch = epoch_seconds(model.set_params(device="cuda"), X, y, 5 if full else 2)
    assert model.loss_curve_[0] == pytest.approx(expected, rel=0.02)
    np.savez(tmp_path / "data.npz", X=X, y=y)
    task = json.dumps({"sizes": [784, 256, 10], "batch": 32})
    results = peers.run("run_torch_cuda.py", tmp_path / "data.npz", task)
    for result in results:
        report.ratio("mlp-32 on the GPU", epoch, result["seconds"], result["peer"], 2)
    report.value("mlp-32 on the GPU, seconds an epoch", epoch)
