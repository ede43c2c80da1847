"""Lanes that fill two of this processor's vector registers with float32. No result depends on their number."""

from ..lanes import IN_REGISTER, loader

WIDE = 2 * IN_REGISTER
load_wide = loader(WIDE)
