"""fastnn: a fast, reproducible neural network simulator. Quantities are plain numbers in ms, mV, pA, pF, nS and Hz."""

import lazy_loader

# Numba, h5py, Matplotlib and scikit-learn are slow to import, so each name in `__init__.pyi` loads on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
