"""The matrix product. Where its left factor has enough zeros it skips them, which changes no result."""

from ..bundle import CACHE_LINE, Reals
from ..intrinsics import address_of, count_set_bits, prefetch
from ..jit import inner
from ..lanes import bits, fma, loader, select, splat, store
from .calls import call_back
from .strips import View, load_strip, load_within, shifted, strip_width
from .structures import COMPRESSED, Factor, Operand, Product
from .tiles import ROW_STRIPS, SPARSE_ROWS, TILE_ROWS, TILE_STRIPS, Terms, dense_tile, sparse_tile

DEPTH = 512
"""So many strips of the right factor stay in the nearest cache, which limits the terms that a tile takes at once."""
MASKS = 16
_WORD = 64
_WORTH_A_LOOK = 4096
_ROWS_AHEAD, _ENTRIES_AHEAD = 8, 6
_load_word, _load_few = loader(_WORD), loader(MASKS)


@inner
def _view(operand: Operand) -> View:
    return View(operand.values, operand.at, operand.row_step, operand.step)


@inner
def _factor(product: Product) -> Factor:
    left = product.left
    return Factor(left.values, left.at, left.row_step, product.picks, product.first_pick, product.is_turned != 0)


@inner
def _line(left: Factor, line: int) -> int:
    """Where a line of the factor begins."""
    return left.at + (left.picks[left.first_pick + line] if left.picks.size else line) * left.stride


@inner
def _terms(product: Product, left: Factor, row: int, k: int) -> Terms:
    """The factor from a row and a term on."""
    (line, along), counting = (k, row) if left.is_turned else (row, k), product.counting
    at, picks, first = left.at + along, left.picks, left.first_pick + line
    if not picks.size:
        at, picks, first = at + line * left.stride, counting, 0
    if left.is_turned:
        return Terms(left.values, at, 1, left.stride, counting, 0, picks, first)
    return Terms(left.values, at, left.stride, 1, picks, first, counting, 0)


@inner
def _fetch(left: Factor, line: int, k: int, count: int) -> None:
    """Picked lines lie anywhere in memory, where the processor cannot guess them."""
    at = _line(left, line) + k
    for offset in range(0, count + 1, strip_width(left.values)):
        prefetch(address_of(left.values, at + offset))


@inner
def _is_worth_skipping(left: Factor, rows: int, depth: int, strips: int) -> bool:
    """Judged from samples along the diagonal. A narrow row waits for each sum, so it needs more zeros to gain."""
    lines, length = (depth, rows) if left.is_turned else (rows, depth)
    if depth < MASKS or length < (MASKS if left.is_turned else _WORD):
        return False
    zeros = 0
    for k in range(MASKS):
        at = _line(left, lines * k // MASKS) + (length - MASKS) * k // MASKS
        zeros += count_set_bits(bits(_load_few(left.values, at) == 0))
    return 1 - zeros / MASKS**2 < 0.7 * min(strips, ROW_STRIPS) / ROW_STRIPS


@inner
def _mask_columns(product: Product, left: Factor, row: int, k: int, terms: int) -> None:
    """Mark the nonzero terms of several rows of a turned factor."""
    masks = splat(_load_few(product.masks, 0), 0)
    for term in range(terms):
        masks = select(_load_few(left.values, _line(left, k + term) + row) == 0, masks, masks | (1 << term))
    store(product.masks, 0, masks)


@inner
def _nonzero_terms(product: Product, left: Factor, row: int, k: int, terms: int) -> int:
    """A bit for each of them. Rows must be asked for in turn."""
    rows = product.rows
    if left.is_turned:
        masked = min(row - row % MASKS, rows - MASKS)
        if row % MASKS == 0:
            _mask_columns(product, left, masked, k, terms)
        return product.masks[row - masked]
    later = row + _ROWS_AHEAD
    if later < rows:
        _fetch(left, later, k, _WORD)
    else:
        _fetch(left, min(later - rows, row), k + _WORD, _WORD)
    # The last word reaches back, so that nothing is read past a line's end.
    nonzero = ~bits(_load_word(left.values, _line(left, row) + k + terms - _WORD) == 0)
    return nonzero >> (_WORD - terms) & ((2 << (terms - 1)) - 1)


def run_sparse(product: Product, depth: int) -> None:
    left, right, out, rows = _factor(product), _view(product.right), _view(product.out), product.rows
    for strip in range(0, product.strips, ROW_STRIPS):
        start, strips = _view(product.start), min(ROW_STRIPS, product.strips - strip)
        for k in range(0, depth, _WORD):  # these rows of the right factor stay in the nearest cache
            terms, weights = min(_WORD, depth - k), shifted(right, k, strip)
            for row in range(0, rows, SPARSE_ROWS):
                height, mask = min(SPARSE_ROWS, rows - row), 0
                for each in range(row, row + height):
                    mask |= _nonzero_terms(product, left, each, k, terms)
                to, factors = shifted(out, row, strip), _terms(product, left, row, k)
                sparse_tile(to, shifted(start, row, strip), factors, weights, mask, height, strips)
            start = out


def run_dense(product: Product, depth: int) -> None:
    left, right, out, rows = _factor(product), _view(product.right), _view(product.out), product.rows
    for strip in range(0, product.strips, TILE_STRIPS):
        start, strips = _view(product.start), min(TILE_STRIPS, product.strips - strip)
        height, most_terms = TILE_ROWS[strips - 1], DEPTH // strips
        for k in range(0, depth, most_terms):
            terms, weights = min(most_terms, depth - k), shifted(right, k, strip)
            for row in range(0, rows, height):
                if left.picks.size and not (left.is_turned or strip):
                    for later in range(row + height, min(rows, row + 2 * height)):
                        _fetch(left, later, k, min(terms, 2 * _WORD))
                to, factors = shifted(out, row, strip), _terms(product, left, row, k)
                dense_tile(to, shifted(start, row, strip), factors, weights, terms, min(height, rows - row), strips)
            start = out


@inner
def _add_multiple(sums: View, factor: float, weights: View, strips: int, ahead: int) -> None:
    """Of one row, whose last strip may reach past the array's end. The row at the address `ahead` is fetched."""
    to, at, values = sums.at, weights.at, weights.values
    for _ in range(strips - 1):
        prefetch(ahead)
        store(sums.values, to, fma(load_strip(values, at), factor, load_strip(sums.values, to)))
        to, at, ahead = to + sums.step, at + weights.step, ahead + weights.step * (CACHE_LINE // strip_width(values))
    prefetch(ahead)
    store(sums.values, to, fma(load_within(values, at), factor, load_strip(sums.values, to)))


def run_compressed(product: Product, depth: int) -> None:
    """Here the factor's `at` is its first column."""
    left, right, out, start = _factor(product), _view(product.right), _view(product.out), _view(product.start)
    starts, columns, cursors, strips = product.starts, product.columns, product.cursors, product.strips
    for row in range(product.rows):
        for strip in range(strips):
            store(out.values, shifted(out, row, strip).at, load_strip(start.values, shifted(start, row, strip).at))
    lines, length = (depth, product.rows) if left.is_turned else (product.rows, depth)
    for line in range(lines):
        sample = left.picks[left.first_pick + line] if left.picks.size else left.first_pick + line
        entry, stop = starts[sample], starts[sample + 1]
        if left.at and entry < cursors[line] <= stop and columns[cursors[line] - 1] < left.at:
            entry = cursors[line]
        while entry < stop and columns[entry] < left.at + length:
            along = columns[entry] - left.at
            if along >= 0:
                row, term = (along, line) if left.is_turned else (line, along)
                later = term if left.is_turned else columns[min(entry + _ENTRIES_AHEAD, columns.size - 1)] - left.at
                sums, weights, ahead = shifted(out, row, 0), shifted(right, term, 0), shifted(right, later, 0)
                _add_multiple(sums, left.values[entry], weights, strips, address_of(ahead.values, ahead.at))
            entry += 1
        cursors[line] = entry


def run_product(product: Product, depth: int) -> None:
    skips = _is_worth_skipping(_factor(product), product.rows, depth, product.strips)
    call_back(product.sparse if skips else product.dense, product, depth)


@inner
def _aim(operand: Operand, view: View) -> None:
    operand.values, operand.at, operand.row_step, operand.step = view


@inner
def multiply(product: Product, out: View, start: View, left: Factor, right: View, shape: tuple[int, int, int]) -> None:
    """out = start + left right, where `shape` has the rows, the terms of each sum (at least 1) and the strips."""
    _aim(product.out, out)
    _aim(product.start, start)
    _aim(product.right, right)
    product.left.values, product.left.at, product.left.row_step = left.values, left.at, left.stride
    product.picks, product.first_pick, product.is_turned = left.picks, left.first_pick, left.is_turned
    product.rows, depth, product.strips = shape
    is_large = product.rows * depth * product.strips >= _WORTH_A_LOOK
    routine = product.function if is_large else product.dense
    call_back(product.compressed if left.stride == COMPRESSED else routine, product, depth)


@inner
def plain(product: Product, values: Reals, at: int, stride: int) -> Factor:
    """A left factor whose rows lie one after another."""
    return Factor(values, at, stride, product.no_picks, 0, False)
