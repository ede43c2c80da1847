"""A multilayer perceptron learns Fashion-MNIST, and stops when its score on held-out images no longer rises."""

import matplotlib.pyplot as plt
from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from sklearn.metrics import ConfusionMatrixDisplay

import fashion
import fastnn as fnn


def figure(brief: bool = False) -> Figure:
    train, test = [load_digits(return_X_y=True)] * 2 if brief else [fashion.load("train"), fashion.load("t10k")]
    model = fnn.MLPClassifier(256, batch_size=256, early_stopping=True, n_iter_no_change=5, random_state=0).fit(*train)

    fig, (curve, errors, fields) = plt.subplots(1, 3, figsize=(15, 4.8), layout="constrained")
    fnn.plot.learning_curve(model, ax=curve)
    shown = {"display_labels": fashion.CLASSES, "xticks_rotation": "vertical", "colorbar": False, "cmap": "Blues"}
    ConfusionMatrixDisplay.from_estimator(model, *test, ax=errors, **shown)
    errors.set_title(f"Test accuracy {model.score(*test):.1%}")

    strongest = model.coefs_[0].T[model.coefs_[1].std(axis=1).argsort()[-25:]]
    side = round(model.n_features_in_**0.5)
    mosaic = strongest.reshape(5, 5, side, side).swapaxes(1, 2).reshape(5 * side, -1)
    fields.imshow(mosaic, cmap="RdBu_r", vmin=-4 * mosaic.std(), vmax=4 * mosaic.std())
    fields.set(title="The weights of 25 hidden units", xticks=[], yticks=[])
    return fig


if __name__ == "__main__":
    figure().savefig("fashion_mlp.png", dpi=100)
