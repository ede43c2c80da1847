"""Words: 32 bits of a point, in the form that this processor multiplies fastest.

With AVX2 or AVX-512 a word holds two features, rounded to 16 bits, whose products take the time of one in float32 and
add up exactly. Elsewhere it is one feature in float32.
"""

from typing import Annotated, Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from ..intrinsics import call_llvm
from ..jit import inner
from ..lanes import CPU_FEATURES, IN_REGISTER, convert, fma, halves, joined, splat

LONGEST = 32_000
"""Points are scaled to at most this length, so that their features fit 16 bits and their products 31."""
_NEEDED, _INSTRUCTION = ("+avx512bw", "avx512.pmaddw.d.512") if IN_REGISTER == 16 else ("+avx2", "avx2.pmadd.wd")
IN_WORD, WORD = (2, np.int32) if _NEEDED in CPU_FEATURES else (1, np.float32)
MOVED = 0.51 * (IN_WORD - 1)
"""The most by which rounding to a whole number moves a feature."""
Words: TypeAlias = Annotated[np.ndarray, WORD]


def words_of(points: np.ndarray) -> np.ndarray:
    """From float32 rows of a multiple of IN_WORD features."""
    return np.rint(points).astype(np.int16).view(WORD) if IN_WORD == 2 else points


@intrinsic
def _pair_products(typing: Any, left: Any, right: Any) -> Any:
    def lower(context: Any, builder: Any, sig: Any, arguments: Any) -> Any:
        pairs = (builder.bitcast(each, ir.VectorType(ir.IntType(16), 2 * left.count)) for each in arguments)
        return call_llvm(builder, f"llvm.x86.{_INSTRUCTION}", arguments[0].type, *pairs)

    return left(left, left), lower


@inner
def _add_pairs(words: Any, word: Any, sums: Any) -> Any:
    left, right = halves(words)
    return sums + joined(_pair_products(left, splat(left, word)), _pair_products(right, splat(right, word)))


@inner
def _pair(like: Words, first: Any, second: Any) -> Any:
    return (convert(like, first + 0.5) & 0xFFFF) + convert(like, second + 0.5) * 0x10000


@inner
def _first(like: Words, first: Any, second: Any) -> Any:
    return first


add_products, to_words = (_add_pairs, _pair) if IN_WORD == 2 else (fma, _first)
"""Wide lanes of words times one word, plus sums; and the words for the lanes of a feature and of the next."""
