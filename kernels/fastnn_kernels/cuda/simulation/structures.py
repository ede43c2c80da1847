"""What the kernel works on, beside the CPU's bundles for one part. With one part, a neuron's column is its slot."""

from ...bundle import Bundle, Float64s, Int64s, Reals
from ...cohort import Cohort
from ...currents import Injection
from ...drives import PoissonInput
from ...graded import Inflow
from ...learner import Learner
from ...probes import Probe
from ...release import Transmitter
from ...response import Convolution
from ...sources import PoissonSources, Replay
from ...spans import Feed, Spans
from ...structures import Runs, Table

THREADS = 768
"""In a block. That leaves each 80 registers, and every card can hold one such block on each multiprocessor."""
COUNT_BITS = 10
"""The low bits of a queue's tally count its runs, and the others their grains."""
MOST_GRAINS = 2**11

SPIKE, STAMP, CURSOR, LAST_RUN = range(4)
ENTRY = 4
"""The words of a spike in flight: slot << 32 | multiplicity, its step, its next run to arrive, and where they end."""
FIRED, EVENTS, FAULT, FULL, REACHED = range(5)
"""The words of the status: spikes ever put in flight, synaptic events, the first (step - start) << 32 | slot whose
state was not finite, the last step in which a learner's history filled up, and the last step taken."""
NO_FAULT = 2**63 - 1
POISSON_SOURCES, NO_UPDATE = -1, -2


class Group(Bundle):
    """The slots of one cohort."""

    shape: int
    """Which of the generated updates it takes, or POISSON_SOURCES, or NO_UPDATE."""
    first_slot: int
    size: int
    cohort: Cohort
    sources: PoissonSources


class Pathway(Bundle):
    """What a table has beside its synapses, if they change."""

    transmitter: Transmitter
    learner: Learner
    rule: int
    """Which of the generated rules it follows, or -1."""
    drifts: int


class RateFeed(Bundle):
    """How a feed of float64 is read, as one of rates is in any network."""

    __annotations__ = Feed.fields | {"table": Float64s, "values": Float64s}


class Gathering(Bundle):
    inflow: Inflow
    first_rows: Int64s
    """Where each group's rows of synapses start, and where the last one's end."""


class Responding(Bundle):
    convolution: Convolution
    first_address: int
    size: int
    """Where its input arrives, and for how many neurons."""


class Simulation(Bundle):
    start: int
    stop: int
    status: Int64s
    flight: Int64s
    """A ring of the latest spikes, in order of their steps."""
    ends: Int64s
    """A ring of how many spikes had been fired by the end of each recent step."""
    unread: int
    """The first spike that the host has not seen."""
    shortest: int
    longest: int
    """The delays, in steps."""
    first_run: Int64s
    runs: Runs
    """Each source's are sorted by delay."""
    grain: int
    """A run has at most MOST_GRAINS grains of 1 << grain synapses."""
    tables: list[Table]
    pathways: list[Pathway]
    """One for each table."""
    learning: list[Pathway]
    state: Reals
    arrived: Reals
    """The input of this step, at the addresses of the state. Each neuron takes its own, and leaves zero."""
    slots: int
    groups: list[Group]
    """One for each block of slots."""
    replay: Replay
    feeds: list[Feed]
    rate_feeds: list[RateFeed]
    poisson_inputs: list[PoissonInput]
    currents: list[Injection]
    normal_noises: list[Spans]
    uniform_noises: list[Spans]
    inflows: list[Gathering]
    convolutions: list[Responding]
    publishers: list[Probe]
    probes: list[Probe]
