"""The Victor-Purpura distance and the SPIKE-distance, each worked out for one pair of trains at a time."""

from ..bundle import Float64s, Int64s
from ..jit import inner, kernel
from .layouts import Doubles, Trains


class Pairs(Doubles):
    """Pairs are numbered row by row."""

    rows: Trains
    columns: Trains
    is_symmetric: int
    """If so, only the pairs above the diagonal are worked out."""
    row_bits: Int64s
    column_bits: Int64s
    """The times again. Those that are not negative have the same order as integers, which compare sooner."""
    scratch: Float64s
    steps: Int64s
    """Each with room for the longest row and the longest column, and one more."""
    distances: Float64s


@inner
def _pair(job: Pairs, number: int) -> tuple[bool, int, int, int, int]:
    """Whether the pair is wanted, and the bounds of its two trains."""
    row, column = divmod(number, job.columns.bounds.size - 1)
    rows, columns = job.rows.bounds, job.columns.bounds
    return column > row or not job.is_symmetric, rows[row], rows[row + 1], columns[column], columns[column + 1]


@kernel
def victor_purpura(job: Pairs, cost: float, first: int, last: int) -> None:
    """Moving a spike saves 2 - cost * distance against deleting and inserting it, so only a band of the table counts.

    `saved[k]` is the most that can be saved with the row's spikes so far and the column's first k.
    """
    own, others, saved, reach = job.rows.times, job.columns.times, job.scratch, 2 / cost
    for number in range(first, last):
        is_wanted, begin, end, other_begin, other_end = _pair(job, number)
        if not is_wanted:
            continue
        size, low, high = other_end - other_begin, 0, 0
        saved[0] = 0.0
        for spike in range(begin, end):
            time = own[spike]
            while high < size and others[other_begin + high] - time < reach:
                saved[high + 1] = saved[high]
                high += 1
            while low < high and time - others[other_begin + low] >= reach:
                low += 1
            best = diagonal = saved[low]
            for k in range(low, high):
                above = saved[k + 1]
                best = max(best, max(above, diagonal + (2 - cost * abs(others[other_begin + k] - time))))
                saved[k + 1], diagonal = best, above
        job.distances[number] = end - begin + size - saved[high]


@kernel
def add_edge_spikes(trains: Trains, start: float, stop: float, padded: Trains) -> None:
    """Copy the distinct times, counted from `start`, between the auxiliary spikes of Kreuz, Mulansky and Bozanic 2015.

    Those lie on the edges, or further out if the neighbouring interval is longer. As in PySpike, a train with no spike
    after the start has one on each edge.
    """
    times, duration, filled = padded.times, stop - start, 0
    for train in range(trains.bounds.size - 1):
        first = end = filled + 1
        for spike in range(trains.bounds[train], trains.bounds[train + 1]):
            times[end] = trains.times[spike] - start
            end += end == first or times[end] > times[end - 1]
        if end == first or times[end - 1] == 0:
            times[first], times[first + 1], end = 0.0, duration, first + 2
        times[filled], times[end] = 0.0, duration
        if end - first > 1:
            times[filled] = min(0.0, 2 * times[first] - times[first + 1])
            times[end] = max(duration, 2 * times[end - 1] - times[end - 2])
        padded.bounds[train + 1] = filled = end + 1


@kernel
def spike_distance(job: Pairs, duration: float, first: int, last: int) -> None:
    """On trains from `add_edge_spikes`."""
    a, b, gaps, steps = job.rows.times, job.columns.times, job.scratch, job.steps
    a_bits, b_bits = job.row_bits, job.column_bits
    for number in range(first, last):
        is_wanted, a_begin, a_end, b_begin, b_end = _pair(job, number)
        if not is_wanted:
            continue
        a_gaps, b_gaps = -a_begin, a_end - a_begin - b_begin  # each spike's distance to the other train's nearest
        i, j, pieces = a_begin + 1, b_begin + 1, 0
        while True:
            gaps[a_gaps + i] = min(a[i] - b[j - 1], b[j] - a[i])  # the last to be written is the right one
            gaps[b_gaps + j] = min(b[j] - a[i - 1], a[i] - b[j])
            steps[pieces] = i
            pieces += 1
            if min(a[i], b[j]) >= duration:
                break
            is_a = a_bits[i] <= b_bits[j]  # by arithmetic, since no branch predicts a random order
            i, j = i + is_a, j + 1 - is_a
        gaps[a_gaps + a_begin], gaps[a_gaps + a_end - 1] = gaps[a_gaps + a_begin + 1], gaps[a_gaps + a_end - 2]
        gaps[b_gaps + b_begin], gaps[b_gaps + b_end - 1] = gaps[b_gaps + b_begin + 1], gaps[b_gaps + b_end - 2]
        now = area = 0.0
        for piece in range(pieces):  # the profile is linear between spikes, so each piece's midpoint gives its area
            i = steps[piece]
            j = a_begin + b_begin + 2 + piece - i
            then = min(min(a[i], b[j]), duration)
            middle, x, y = 0.5 * (now + then), a[i] - a[i - 1], b[j] - b[j - 1]
            from_a = gaps[a_gaps + i - 1] * (a[i] - middle) + gaps[a_gaps + i] * (middle - a[i - 1])
            from_b = gaps[b_gaps + j - 1] * (b[j] - middle) + gaps[b_gaps + j] * (middle - b[j - 1])
            area += (then - now) * (from_a * y * y + from_b * x * x) / (x * y * (x + y) ** 2)
            now = then
        job.distances[number] = 2 * area / duration
