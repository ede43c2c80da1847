"""Wiring rules: which neurons of a source and a target slice get synapses."""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass, field, fields
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from .. import checks
from .display import counted
from .population import Neurons
from .values import shown

if TYPE_CHECKING:
    from .handles import Connection


def positions_in(these: Neurons, those: Neurons) -> np.ndarray:
    """For each of these neurons, its position among those, or -1."""
    if these.population is not those.population:
        return np.full(len(these), -1, np.int32)
    position = np.full(these.population.size, -1, np.int32)
    position[those.indices] = np.arange(len(those))
    return position[these.indices]


class Rule(ABC):
    @abstractmethod
    def count(self, source: Neurons, target: Neurons) -> float:
        """How many synapses the rule makes, or about how many. Raises ValueError where it cannot be met."""

    def __repr__(self) -> str:
        """The call that makes it, without the options that are at their defaults."""
        declared = sorted(fields(self), key=lambda each: bool(each.kw_only))  # type: ignore[arg-type]
        given = [(each.name, getattr(self, each.name)) for each in declared if getattr(self, each.name) != each.default]
        return f"{type(self).__name__}({', '.join(f'{name}={shown(value)}' for name, value in given)})"


@dataclass(frozen=True, repr=False)
class MayExcludeAutapses(Rule):
    _: KW_ONLY
    autapses: bool = True

    def __post_init__(self) -> None:
        checks.flag(self.autapses, f"{type(self).__name__}: autapses")

    def _barred(self, source: Neurons, target: Neurons) -> int:
        """How many pairs are a neuron and itself, and so not allowed."""
        if self.autapses or source.population is not target.population:
            return 0
        if source.population.size in (len(source), len(target)):
            return min(len(source), len(target))
        return int((positions_in(target, source) >= 0).sum())

    def _pairs(self, source: Neurons, target: Neurons) -> int:
        return len(source) * len(target) - self._barred(source, target)


@dataclass(frozen=True, repr=False)
class AllToAll(MayExcludeAutapses):
    """Every source onto every target; a neuron onto itself too, unless `autapses=False`."""

    def count(self, source: Neurons, target: Neurons) -> float:
        return self._pairs(source, target)


@dataclass(frozen=True, repr=False)
class OneToOne(MayExcludeAutapses):
    """The k-th source onto the k-th target."""

    def count(self, source: Neurons, target: Neurons) -> float:
        if len(source) != len(target):
            raise ValueError(f"OneToOne has {len(source)} sources and {len(target)} targets; it needs as many of each.")
        return int((source.indices != target.indices).sum()) if self._barred(source, target) else len(source)


@dataclass(frozen=True, repr=False)
class Bernoulli(MayExcludeAutapses):
    """Each pair has a synapse with probability `p`; a neuron and itself too, unless `autapses=False`."""

    p: float

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "p", checks.number(self.p, "Bernoulli: p", checks.PROBABILITY))

    def count(self, source: Neurons, target: Neurons) -> float:
        return self.p * self._pairs(source, target)


@dataclass(frozen=True, repr=False)
class Fixed(MayExcludeAutapses):
    """A rule that draws a set number of synapses: with replacement, unless `multapses=False`."""

    _number: ClassVar[str] = "k"
    multapses: bool = field(default=True, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        owner = type(self).__name__
        checks.flag(self.multapses, f"{owner}: multapses")
        object.__setattr__(self, self._number, checks.whole(getattr(self, self._number), f"{owner}: {self._number}"))

    def _check_choices(self, wanted: int, choices: int, kind: str) -> None:
        if wanted and (choices <= 0 or (wanted > choices and not self.multapses)):
            raise ValueError(f"{self} has only {max(choices, 0)} {kind} to draw from; lower {self._number}.")

    def _degree_count(self, degree: int, keyed: Neurons, partners: Neurons, kind: str) -> int:
        self._check_choices(degree * bool(len(keyed)), len(partners) - bool(self._barred(partners, keyed)), kind)
        return degree * len(keyed)


@dataclass(frozen=True, repr=False)
class FixedInDegree(Fixed):
    """Each target draws `k` sources: with replacement unless `multapses=False`, and itself unless `autapses=False`."""

    k: int

    def count(self, source: Neurons, target: Neurons) -> float:
        return self._degree_count(self.k, target, source, "sources")


@dataclass(frozen=True, repr=False)
class FixedOutDegree(Fixed):
    """Each source draws `k` targets: with replacement unless `multapses=False`, and itself unless `autapses=False`."""

    k: int

    def count(self, source: Neurons, target: Neurons) -> float:
        return self._degree_count(self.k, source, target, "targets")


@dataclass(frozen=True, repr=False)
class FixedTotal(Fixed):
    """`n` synapses, each on a pair drawn from all. Pairs may repeat unless `multapses=False`."""

    _number: ClassVar[str] = "n"
    n: int

    def count(self, source: Neurons, target: Neurons) -> float:
        self._check_choices(self.n, self._pairs(source, target), "pairs")
        return self.n


class Pairs(Rule):
    """A synapse from `source[k]` to `target[k]` for each k. Both are positions in the slices given to `connect`."""

    def __init__(self, source: Any, target: Any) -> None:
        self.source, self.target = checks.indices(source, "Pairs: source"), checks.indices(target, "Pairs: target")
        if self.source.size != self.target.size:
            raise ValueError(
                f"Pairs has {self.source.size} sources and {self.target.size} targets; give as many of each."
            )

    def count(self, source: Neurons, target: Neurons) -> float:
        for side, positions, size in (("source", self.source, len(source)), ("target", self.target, len(target))):
            words = f"a position among the {size} {side}s, from 0 to {size - 1}"
            checks.Domain(words, 0, size - 1).check(positions, f"Pairs: {side}")
        return self.source.size

    def __repr__(self) -> str:
        return f"{type(self).__name__}(<{counted(self.source.size, 'pair')}>)"


class Matrix(Pairs):
    """A synapse for each nonzero entry of a dense or SciPy sparse (source, target) matrix, by default its weight."""

    def __init__(self, matrix: Any) -> None:
        from scipy import sparse

        if not sparse.issparse(matrix):
            matrix = np.asarray(matrix)
            matrix = checks.floats(matrix * 1.0 if matrix.dtype == bool else matrix, "Matrix: matrix")
        if matrix.ndim != 2:
            raise ValueError(f"Matrix: matrix has shape {matrix.shape}; it must be (source, target).")
        source, target, values = sparse.find(matrix)
        super().__init__(source, target)
        self.shape, self.values = matrix.shape, checks.floats(values * 1.0, "Matrix: nonzero entry")

    def count(self, source: Neurons, target: Neurons) -> float:
        if self.shape != (len(source), len(target)):
            raise ValueError(
                f"Matrix has shape {self.shape}; it must be (source, target), which is {len(source), len(target)}."
            )
        return self.source.size


@dataclass(frozen=True, repr=False)
class SameAs(Rule):
    """The same pairs of positions as another connection, between slices of the same sizes."""

    connection: "Connection"

    def __post_init__(self) -> None:
        if not isinstance(getattr(self.connection, "rule", None), Rule):
            raise TypeError(f"SameAs: connection={self.connection!r} must be what net.connect returned.")

    def count(self, source: Neurons, target: Neurons) -> float:
        sizes = len(self.connection.source), len(self.connection.target)
        if (len(source), len(target)) != sizes:
            raise ValueError(
                f"SameAs has {len(source)} sources and {len(target)} targets; "
                f"it needs {sizes[0]} and {sizes[1]}, like {self.connection}."
            )
        return self.connection.count
