"""What the stages that give each neuron its own input share. They work on spans of neighbouring neurons."""

from .bundle import Bundle, Int64s, Reals
from .lanes import loader
from .philox import WORD_LANES

SPAN = WORD_LANES
"""Neurons served by one call of the generator."""
WORD_RANGE = 2.0**31
load_span = loader(SPAN)


class Spans(Bundle):
    """Where one part's input goes, and when. Per-neuron arrays hold each span whole."""

    state: Reals
    addresses: Int64s
    slots: Int64s
    key: int
    start: int
    stop: int


class Feed(Bundle):
    """Copies the rows of a table into a per-neuron array as time passes."""

    table: Reals
    width: int
    columns: Int64s
    entries: Int64s
    """Ascending."""
    values: Reals
    changed: Int64s
    """One word, which is set with each new row."""
    start: int
    every: int
    due: int


def feed_values(feed: Feed, step: int) -> None:
    if step < feed.due:
        return
    row = (step - 1 - feed.start) // feed.every
    table, columns, entries, values, first = feed.table, feed.columns, feed.entries, feed.values, row * feed.width
    has_ended = first >= table.size
    count = entries.size
    if count and feed.width == 1 and entries[count - 1] - entries[0] == count - 1:
        value = 0 if has_ended else table[first]
        for entry in range(entries[0], entries[0] + count):
            values[entry] = value
    else:
        for k in range(count):
            values[entries[k]] = 0 if has_ended else table[first + columns[k]]
    feed.changed[0], feed.due = 1, 2**62 if has_ended else feed.start + (row + 1) * feed.every + 1
