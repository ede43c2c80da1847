"""Write som_v1.h5 and what it must give. Later versions must read that file as it is: never remake it."""

from pathlib import Path

import numpy as np
import pandas as pd

import fastnn as fnn

rows = np.random.default_rng(0).normal(size=(60, 3))
rows[::7, 1] = np.nan
X = pd.DataFrame(rows, columns=["a", "b", "é"])
som = fnn.SOM((4, 5), grid="hexagonal", toroidal=True, max_iter=3, random_state=1).fit(X)
fnn.save(som, Path(__file__).with_name("som_v1.h5"))
expected = {name: getattr(som, name) for name in ("weights_", "labels_", "loss_curve_", "sigma_curve_")}
expected |= {"rows": rows, "u_matrix": som.u_matrix(), "continued": som.partial_fit(X[:10]).weights_}
np.savez(Path(__file__).with_name("som_v1.npz"), **expected)
