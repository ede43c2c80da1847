"""Time training or prediction on scikit-learn's multilayer perceptron. Arguments: see learning.py."""

import numpy as np
import sklearn
from sklearn.neural_network import MLPClassifier

import learning

task, X, y = learning.arguments()
model = MLPClassifier(task["sizes"][1:-1], task["activation"], batch_size=task["batch"] or "auto")
model.partial_fit(X[:1000], y[:1000], classes=np.arange(task["sizes"][-1]))
work = (lambda: model.partial_fit(X, y)) if task["batch"] else lambda: model.predict(X)
learning.take_turns({f"scikit-learn {sklearn.__version__}": work})
