"""Passing spikes between parts.

There is no barrier. A part publishes each window of its spikes, and waits for another's only when they are about to
arrive, so a thread that is briefly slow holds nobody up.
"""

from .barrier import FLAG_STRIDE, wait_until
from .bundle import CACHE_LINE, Int64s
from .delivery import schedule
from .intrinsics import address_of, prefetch, prefetch_to_write
from .jit import inner
from .structures import CHUNK, MAIL_SLOTS, RUNS_PER_LINE, Engine, Part

END_OF_STEP = 2**63 - 1
"""Closes each step's spikes in the mail, and sorts after all of them."""
_LINES_AHEAD = 4


@inner
def mail_start(engine: Engine, part_index: int, window: int) -> int:
    return (part_index * MAIL_SLOTS + (window & (MAIL_SLOTS - 1))) * engine.mail_size


@inner
def flag_of(part_index: int, window: int) -> int:
    """Where in `published` a part marks the window as readable. Word 0 asks all parts to give up."""
    return (1 + part_index * MAIL_SLOTS + (window & (MAIL_SLOTS - 1))) * FLAG_STRIDE


@inner
def anticipate(engine: Engine, part_index: int, window: int) -> None:
    """Start moving the lines that the end of this window needs. Between distant cores each takes as long as a step."""
    prefetch_to_write(address_of(engine.published, flag_of(part_index, window)))
    for line in range(_LINES_AHEAD):
        prefetch_to_write(address_of(engine.mail, mail_start(engine, part_index, window + 1)) + line * CACHE_LINE)
    for other in range(len(engine.parts) * (engine.lag - 1)):
        prefetch(address_of(engine.published, flag_of(other, window - 1)))
        for line in range(_LINES_AHEAD):
            prefetch(address_of(engine.mail, mail_start(engine, other, window - 1)) + line * CACHE_LINE)


@inner
def wait_for(engine: Engine, window: int, senders: int) -> bool:
    """Wait until all have published the window. Return False if asked to give up."""
    has_heard = True
    for other in range(senders):
        has_heard &= wait_until(engine.published, flag_of(other, window), window + 1, engine.yield_processor)
    return has_heard


@inner
def steps_in_window(engine: Engine, window: int) -> int:
    return min(engine.window, engine.stop - engine.start - window * engine.window)


@inner
def merge_own_mail(engine: Engine, part: Part, news: Int64s) -> int:
    """That of this rank's parts, in the next window that the part is to hear."""
    for other in range(part.readers.size):
        part.readers[other] = mail_start(engine, other, part.heard)
    return merge(engine.mail, part.readers, steps_in_window(engine, part.heard), part, news)


@inner
def merge(mail: Int64s, readers: Int64s, steps: int, part: Part, news: Int64s) -> int:
    """List spikes by step and slot, an order that does not depend on the number of senders, and return their count."""
    first_run, count = part.first_run, 0
    while steps:
        spike, sender = END_OF_STEP, 0
        for other in range(readers.size):
            candidate = mail[readers[other]]
            sender = other if candidate < spike else sender
            spike = min(spike, candidate)
        news[count] = spike
        count += 1
        if spike == END_OF_STEP:
            steps -= 1
            for other in range(readers.size):
                readers[other] += 1
        else:
            readers[sender] += 1
            prefetch(address_of(first_run, spike >> 32))
    return count


@inner
def collect(engine: Engine, part: Part) -> bool:
    """Schedule and log the spikes of the next unheard window. Return False, changing nothing, if room is short."""
    step = engine.start + part.heard * engine.window + 1
    count = merge_own_mail(engine, part, part.news) if engine.relayed < 0 else engine.news_count
    news, first_run, runs, calendar, log = part.news, part.first_run, part.runs, part.calendar, part.log
    run_count = spike_count = 0
    for k in range(count):
        if news[k] != END_OF_STEP:
            slot, multiplicity = news[k] >> 32, news[k] & 0xFFFFFFFF
            prefetch(address_of(runs, first_run[slot]))
            for run in range(first_run[slot] + RUNS_PER_LINE, first_run[slot + 1] + RUNS_PER_LINE - 1, RUNS_PER_LINE):
                prefetch(address_of(runs, run))
            run_count += multiplicity * (first_run[slot + 1] - first_run[slot])
            spike_count += multiplicity
    chunks = run_count // CHUNK + min(run_count, calendar.count.size)
    logged = spike_count if log.recorded.size else 0
    if chunks > calendar.free_count or log.count + logged > log.steps.size:
        calendar.wanted, log.wanted = chunks, logged
        return False
    for k in range(count):
        if news[k] == END_OF_STEP:
            step += 1
            continue
        slot = news[k] >> 32
        for _ in range(news[k] & 0xFFFFFFFF):
            schedule(part, slot, step, 0)
            if logged:
                log.steps[log.count], log.slots[log.count] = step, slot
                log.count += log.recorded[slot]
    return True
