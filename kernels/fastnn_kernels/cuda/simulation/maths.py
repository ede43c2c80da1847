"""The functions that generated code calls, on one number. Each keeps its argument's precision."""

import math
from typing import Any

import numpy as np

from ..target import SIMULATED

_library: Any = np if SIMULATED else math  # Python's own would widen a float32, and raise where a GPU gives NaN
exp, expm1, log, sqrt = _library.exp, _library.expm1, _library.log, _library.sqrt
sin, cos, abs = _library.sin, _library.cos, _library.fabs
