"""Write classical_v1/: a model of each kind, and what they answer. Later versions must read them: never remake."""

from pathlib import Path

import numpy as np

import fastnn as fnn

FOLDER = Path(__file__).with_name("classical_v1")
X = np.random.default_rng(0).random((24, 6))
bits, signs, names = (X > 0.5).astype(int), np.where(X > 0.5, 1, -1), np.array(["ant", "bée", "cat"])[np.arange(24) % 3]
seed = {"random_state": 0}
cases = {  # the model, its inputs, and the method that answers
    "tlu": (fnn.TLU([1, -2, 3, 0.5, -1, 1], 1), X, "predict"),
    "tlu_network": (fnn.TLUNetwork([(X.T - 0.5, 0.1), fnn.TLU(np.ones(24), 7)]), X, "predict"),
    "perceptron": (fnn.Perceptron("delta", max_iter=9, tol=None, **seed).fit(X, names), X, "predict"),
    "rbf_regressor": (fnn.RBFRegressor(centres=fnn.SOM((2, 2)), solver="delta", max_iter=9).fit(X, X), X, "predict"),
    "rbf_classifier": (fnn.RBFClassifier(5, solver="bayesian", **seed).fit(X, names), X, "predict_proba"),
    "hebbian": (fnn.Hebbian("nonlinear", 2, max_iter=3, **seed).fit(X), X, "transform"),
    "own_rule": (fnn.Hebbian(lambda w, x, y: fnn.tanh(y) * (x - 2 * w), 2, max_iter=3, **seed).fit(X), X, "transform"),
    "art1": (fnn.ART1(0.6).fit(bits[:12]), bits, "predict"),
    "fuzzy_art": (fnn.FuzzyART(0.6).fit(X[:12]), X, "score_samples"),
    "hopfield": (fnn.Hopfield(**seed).fit(signs[:2]), signs, "recall"),
    "boltzmann": (fnn.BoltzmannMachine(2, max_iter=9, **seed).fit(bits), bits, "score_samples"),
    "rbm": (fnn.RBM(4, max_iter=3, **seed).fit(X), X, "transform"),
    "perturbation": (fnn.PerturbationLearner(6, max_iter=3, **seed).fit(lambda net: -net(X).var()), X, "predict"),
}
FOLDER.mkdir()
kept = {}
for name, (model, inputs, method) in cases.items():
    fnn.save(model, FOLDER / f"{name}.h5")
    facts = {"inputs": inputs, "method": method, "answers": getattr(model, method)(inputs)}
    for attribute in (each for each in dir(model) if each.endswith("_") and not each.startswith("_")):
        value = getattr(model, attribute)
        facts[attribute] = np.concatenate(value, axis=None) if attribute in ("coefs_", "intercepts_") else value
    if hasattr(model, "partial_fit"):
        facts["continued"] = getattr(model.partial_fit(inputs, names), method)(inputs)
    kept |= {f"{name}.{fact}": value for fact, value in facts.items()}
np.savez_compressed(FOLDER / "facts.npz", y=names, **kept)
