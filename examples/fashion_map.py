"""Fashion-MNIST on a hexagonal self-organising map. The map never sees the classes, yet sorts them into regions."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_digits

import fashion
import fastnn as fnn


def figure(brief: bool = False) -> Figure:
    images, classes = load_digits(return_X_y=True) if brief else fashion.load()
    som = fnn.SOM((8, 7) if brief else (32, 28), grid="hexagonal").fit(images)
    side = round(images.shape[1] ** 0.5)

    fig, ((nodes, labels), (ridges, hits)) = plt.subplots(2, 2, figsize=(12, 9.5), layout="constrained")
    shown = som.weights_[::2, ::2]  # the even rows lie straight above each other
    mosaic = shown.reshape(*shown.shape[:2], side, side).swapaxes(1, 2).reshape(len(shown) * side, -1)
    nodes.imshow(mosaic, cmap="gray_r")
    nodes.set(title="Every other node's weights", xticks=[], yticks=[])
    fnn.plot.node_labels(som, images, np.array(fashion.CLASSES)[classes], ax=labels).set_title("Commonest class")
    fnn.plot.u_matrix(som, ax=ridges).set_title("U-matrix")
    fnn.plot.hits(som, images, ax=hits).set_title("Hits")
    errors = som.quantization_error(images), som.topographic_error(images)
    fig.suptitle("Quantization error {:.2f}, topographic error {:.2f}".format(*errors))
    return fig


if __name__ == "__main__":
    figure().savefig("fashion_map.png", dpi=100)
