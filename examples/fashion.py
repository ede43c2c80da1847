"""Fashion-MNIST (Xiao, Rasul and Vollgraf 2017), for the examples and benchmarks.

It comes from Debian's package dataset-fashion-mnist, or from the folder that FASHION_MNIST names.
"""

import gzip
import os
from pathlib import Path

import numpy as np

FOLDER = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))
CLASSES = ["T-shirt", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"]


def load(part: str = "train") -> tuple[np.ndarray, np.ndarray]:
    """The "train" or "t10k" images, as float32 rows of 784 pixels from 0 to 1, and their classes."""
    if not FOLDER.is_dir():
        raise FileNotFoundError("Install dataset-fashion-mnist, or set FASHION_MNIST to a folder with its .gz files.")
    images, labels = (
        np.frombuffer(gzip.decompress((FOLDER / f"{part}-{name}-ubyte.gz").read_bytes()), np.uint8, offset=header)
        for name, header in (("images-idx3", 16), ("labels-idx1", 8))
    )
    return images.reshape(-1, 784) / np.float32(255), labels.astype(np.int64)
