"""Write sweep_v1.h5. Later versions must read that file as it is: never remake it."""

from pathlib import Path

import numpy as np

import fastnn as fnn


def point(x, name):
    return {"inverse": 1 / x if x else Path(), "ramp": np.arange(20) * x}  # a path is no plain data, so 0 fails


fnn.sweep(point, {"x": [0, 1, 2], "name": ["é"]}, store=Path(__file__).with_name("sweep_v1.h5"))
