"""Lanes that fill two of this processor's vector registers with float32. No result depends on their number."""

from numba.core import codegen, config

from ..lanes import loader

_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
WIDE = 32 if "+avx512f" in _FEATURES else 16 if "+avx" in _FEATURES else 8
load_wide = loader(WIDE)
