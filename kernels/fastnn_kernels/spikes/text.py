"""Reading the faultless rows of a table of spikes from UTF-8. Any other line is declined, for Python to look at.

Each lane reads a line of its own, and all go from column to column together.
"""

import math
from typing import Any

from ..bundle import Float64s, Int64s, UInt8s
from ..intrinsics import count_set_bits, lowest_set_bit
from ..jit import inner, kernel
from ..lanes import IN_REGISTER, bits, convert, loader, select, splat, store
from .characters import BLOCK, among, block_at, bytes_before, word_at, words_at
from .layouts import Doubles
from .numerals import number

TIME, OFFSET, IGNORED, ID = range(4)
"""The roles of columns."""
DECLINED, _NAMED = -1, -2
"""The second stands for a key that has yet to be looked up by its spelling."""
BATCH = 256
_LANES = IN_REGISTER
"""They fill two registers, so that the processor has work while it waits for a result."""
_ALL, _load = 2**_LANES - 1, loader(_LANES)
_NEWLINE, _RETURN, _TAB, _SPACE, _QUOTE, _PERCENT, _SLASH = b'\n\r\t "%/'
_MIXER = 0x1E3779B97F4A7C15


class Table(Doubles):
    roles: UInt8s
    id_columns: int
    delimiter: int
    """A space stands for any run of spaces and tabs."""
    decimal: int
    longest_line: int
    text: UInt8s
    """Whole lines, and then more than a block of zeros."""
    marks: Int64s
    """Rows of `BATCH`: where each line starts, or once read its key, and then where each id column begins and ends."""
    numbers: Float64s
    """Rows of `BATCH`: times and offsets."""
    times: Float64s
    offsets: Float64s
    keys: Int64s
    """For each line: its id if that is a whole number, or that of its spelling, or `DECLINED`."""
    spellings: Int64s
    """The fields of each new spelling of an id, each ended by a newline and filled up with zeros."""
    spelled: int
    """The words in use."""
    count: int
    first_key: int
    key_step: int
    """Spellings get negative keys, in the order in which they first occur."""
    slots: Int64s
    """A hash table with room to spare, whose size is a power of two.

    Each spelling has its key above 32 bits for where it begins.
    """


@inner
def _spell(table: Table, begin: int, end: int, spelled: int) -> int:
    """Put a field and a newline into the spellings from a word on, and return the word after them."""
    text, spellings = table.text, table.spellings
    while end - begin >= 8:
        spellings[spelled], spelled, begin = word_at(text, begin), spelled + 1, begin + 8
    used = 8 * (end - begin)
    spellings[spelled] = word_at(text, begin) & (1 << used) - 1 | _NEWLINE << used
    return spelled + 1


@inner
def _spelling_key(table: Table, end: int) -> int:
    """That of the spelling which lies after those in use, up to `end`. If it is new, it is kept."""
    spellings, slots, begin, mixed = table.spellings, table.slots, table.spelled, 0
    for at in range(begin, end):
        mixed = (mixed ^ spellings[at]) * _MIXER
        mixed ^= mixed >> 32
    slot = mixed * _MIXER >> 32 & slots.size - 1
    while slots[slot]:
        known, same = slots[slot] & 2**32 - 1, 0
        while same < end - begin and spellings[known + same] == spellings[begin + same]:
            same += 1
        if same == end - begin:  # all have the same number of fields, so none begins with another
            return slots[slot] >> 32
        slot = slot + 1 & slots.size - 1
    if end + table.longest_line >= spellings.size:
        return DECLINED
    key = table.first_key + table.count * table.key_step
    slots[slot], table.spelled, table.count = key << 32 | begin, end, table.count + 1
    return key


@inner
def _past(text: UInt8s, at: Any, word: Any, one: int, other: int) -> tuple[Any, Any]:
    """Where a run of these two bytes ends, and the word there. Only the first byte of `word` need be known."""
    while True:
        is_within = (word & 255 == one) | (word & 255 == other)
        if not bits(is_within):
            return at, word
        at = select(is_within, at + 1, at)
        word = words_at(text, at)


@inner
def _field_end(table: Table, at: Any, word: Any, is_quoted: Any) -> tuple[Any, Any]:
    """Where it is, and the byte there. What may begin a comment ends a field too."""
    usual = (127 if table.delimiter == _SPACE else 256) - _SPACE  # past ASCII there is more white space
    while True:
        slashes = among(word, _SLASH, 1)
        ends = among(word, _SPACE, usual) ^ -1 | among(word, _QUOTE, 2) | among(word, _PERCENT, 1)
        ends = ends | slashes & slashes >> 8 | select(is_quoted, 0, among(word, table.delimiter, 1))
        count = bytes_before(ends | 1 << 56)  # the last byte may be the first of two slashes
        at = at + count
        if not bits(count == 7):
            return at, word >> (count << 3) & 255
        word = words_at(table.text, at)


@inner
def _read_lanes(table: Table, first: int) -> None:
    """Read some of the batch's lines, from `first` on."""
    text, marks, delimiter, has_blanks = table.text, table.marks, table.delimiter, table.delimiter == _SPACE
    at = start = byte = _load(marks, first)
    key, is_right, place = splat(at, 0), at == at, first + BATCH
    for column in range(table.roles.size):
        at, word = _past(text, at, words_at(text, at), _SPACE, _TAB if has_blanks else _SPACE)
        role, is_quoted = table.roles[column], word & 255 == _QUOTE
        if bits(is_quoted):
            at = select(is_quoted, at + 1, at)
            word = words_at(text, at)
        begin, value = at, convert(table.numbers, at & 0)
        if role != IGNORED:
            mark = select(is_quoted, table.decimal, splat(at, -1 if table.decimal == delimiter else table.decimal))
            at, byte, value = number(text, at, word, mark)
        if role <= OFFSET:
            store(table.numbers, role * BATCH + first, value)
            is_right = is_right & (value == value)
        else:
            # An id that ends with its number needs no second look.
            if role == IGNORED or bits((byte == delimiter) | _is_line_end(byte)) != _ALL or bits(is_quoted):
                end, byte = _field_end(table, begin, word, is_quoted)
                at, value = end, select(end == at, value, math.nan)
            if role == ID or has_blanks:
                is_right = is_right & (at > begin) & ((word & 255 ^ _SPACE) > 0)  # neither empty nor blank
        if role == ID:
            key = convert(at, select((value >= 0.0) & (value < 2.0**53 * (table.id_columns == 1)), value, _NAMED))
            key = select(convert(value, key) == value, key, _NAMED)
            store(marks, place, begin)
            store(marks, place + BATCH, at)
            place += 2 * BATCH
        if bits(is_quoted):
            is_right = is_right & (select(is_quoted, byte, _QUOTE) == _QUOTE)
            at = select(is_quoted & (byte == _QUOTE), at + 1, at)
            byte = words_at(text, at)
        if not has_blanks:
            at, byte = _past(text, at, byte, _SPACE, _SPACE)
        is_parted = (byte & 255 == delimiter) | (byte & 255 == (_TAB if has_blanks else delimiter))
        is_right = is_right & (is_parted | _is_line_end(byte))
        if column + 1 < table.roles.size:
            at = select(is_parted, at + 1, at)
    at, byte = _past(text, at, byte, _SPACE, _TAB if has_blanks else delimiter)
    store(marks, first, select(is_right & _is_line_end(byte) & (at - start < table.longest_line), key, DECLINED))


@inner
def _is_line_end(word: Any) -> Any:
    return (word & 255 == _NEWLINE) | (word & 255 == _RETURN)


@inner
def _line_ends(text: UInt8s, at: int) -> int:
    """A bit for the last byte of each line in a block. Lines end with a newline, a return, or both."""
    block = block_at(text, at)
    return bits(block == _NEWLINE) | bits(block == _RETURN) & ~bits(block_at(text, at + 1) == _NEWLINE)


@kernel
def survey(table: Table, size: int) -> tuple[int, bool]:
    """How many lines the first `size` bytes have, and whether they are ASCII."""
    text, count, others = table.text, 0, 0
    for at in range(0, size, BLOCK):
        count += count_set_bits(_line_ends(text, at))
        others |= bits(block_at(text, at) < 0)
    return count, not others


@kernel
def read_rows(table: Table) -> int:
    """Return how many were declined."""
    text, marks, numbers = table.text, table.marks, table.numbers
    times, offsets, keys = table.times, table.offsets, table.keys
    block, ends, start, declined = -BLOCK, 0, 0, 0
    for first in range(0, keys.size, BATCH):
        count = min(BATCH, keys.size - first)
        for line in range(count + -count % _LANES):  # spare lanes read the next line, or the zeros
            marks[line] = start
            if line < count:
                while not ends:
                    block += BLOCK
                    ends = _line_ends(text, block)
                start, ends = block + lowest_set_bit(ends) + 1, ends & ends - 1
        for line in range(0, count, _LANES):
            _read_lanes(table, line)
        for line in range(count):
            key = marks[line]
            if key < 0:
                if key == _NAMED:
                    spelled = table.spelled
                    for place in range(line + BATCH, marks.size, 2 * BATCH):
                        spelled = _spell(table, marks[place], marks[place + BATCH], spelled)
                    key = _spelling_key(table, spelled)
                declined += key == DECLINED
            keys[first + line], times[first + line] = key, numbers[line]
            if offsets.size:
                offsets[first + line] = numbers[BATCH + line]
    return declined
