"""Write model_v1_*.h5, and in model_v1.npz what they hold. Later versions must read those as they are: never remake."""

from pathlib import Path

import numpy as np

import fastnn as fnn

FOLDER = Path(__file__).parent
random = np.random.default_rng(0)
steps, names = random.normal(size=(30, 6, 4)), np.array(["ant", "bée", "cat"])[np.arange(30) % 3]
shared = {"max_iter": 3, "batch_size": 8, "n_iter_no_change": np.inf, "early_stopping": True, "warm_start": True}
cases = {
    "mlp": (fnn.MLPClassifier((5,), masks=[random.random((4, 5)) < 0.7, None]), steps[:, 0], names),
    "elman": (fnn.ElmanRegressor((5,), solver="sgd"), steps, steps.sum(axis=(1, 2))),
    "spiking": (fnn.SpikingClassifier((5,), recurrent=True, tau_syn=3, dtype="float64"), steps > 0.5, names),
}
kept = {}
for name, (model, X, y) in cases.items():
    fnn.save(model.set_params(random_state=1, **shared).fit(X, y), FOLDER / f"model_v1_{name}.h5")
    arrays = [*model.coefs_, *model.intercepts_, *getattr(model, "recurrent_coefs_", [])]
    facts = {"X": X, "y": y, "weights": np.concatenate([array.ravel() for array in arrays]), "score": model.score(X, y)}
    facts["history"] = np.array([model.loss_curve_, model.validation_scores_])
    facts["continued"] = model.fit(X, y).loss_curve_
    kept |= {f"{name}_{fact}": value for fact, value in facts.items()}
np.savez_compressed(FOLDER / "model_v1.npz", **kept)
