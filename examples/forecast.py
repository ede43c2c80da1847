"""Elman and Jordan networks forecast the chaotic Mackey-Glass series, from one value at a time."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

import fastnn as fnn

AHEAD, SETTLING = 6, 30
"""How many steps ahead to predict, and how many a network needs to fill its context."""


def mackey_glass(steps: int, delay: float = 17, every: float = 3, dt: float = 0.1) -> np.ndarray:
    lag, stride = round(delay / dt), round(every / dt)
    x = [1.2] * (lag + 1)
    while len(x) < (steps + 100) * stride:
        x.append(x[-1] + dt * (0.2 * x[-1 - lag] / (1 + x[-1 - lag] ** 10) - 0.1 * x[-1]))
    series = np.array(x[::stride][-steps:], np.float32)
    return (series - series.mean()) / series.std()


def figure(brief: bool = False) -> Figure:
    series = mackey_glass(1000 if brief else 8500)
    now, later = series[:-AHEAD], series[AHEAD:]
    pieces = len(now) // 200 - 2  # several sequences make a batch; the end of the series is kept for the test
    X, y = (np.split(values[: 200 * pieces], pieces) for values in (now, later))
    test_now, test_later = now[200 * pieces :], later[200 * pieces :]

    options = {"batch_size": 4, "learning_rate_init": 0.002, "tol": 1 if brief else 1e-4, "random_state": 0}
    models = {
        "Elman": fnn.ElmanRegressor(32, max_iter=2000, **options),
        "Jordan": fnn.JordanRegressor(32, context_decay=0.7, max_iter=2000, **options),
        "No memory": fnn.MLPRegressor(32, "tanh", max_iter=2000, random_state=0),
    }
    fig, (curves, forecasts) = plt.subplots(1, 2, figsize=(13, 4.2), width_ratios=(1, 2.5), layout="constrained")
    forecasts.plot(test_later[:160], color="0.8", linewidth=5, label="Truth")
    for name, model in models.items():
        if isinstance(model, fnn.MLPRegressor):
            predicted = model.fit(np.concatenate(X)[:, None], np.concatenate(y)).predict(test_now[:, None])
        else:
            (predicted,) = model.fit(X, y).predict([test_now])
        error = np.sqrt(np.mean((predicted - test_later)[SETTLING:] ** 2))
        forecasts.plot(predicted[:160], linewidth=1, label=f"{name}: RMS error {error:.2f}")
    fnn.plot.learning_curve(models, ax=curves)
    forecasts.set(xlabel="Step of the test series", ylabel=f"Value {AHEAD} steps later", ylim=(-2.5, 2.5))
    forecasts.legend(ncols=4, loc="upper center", frameon=False)
    return fig


if __name__ == "__main__":
    figure().savefig("forecast.png", dpi=110)
