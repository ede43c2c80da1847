"""Keeping a copy of the bundles, and of their arrays, on the GPU.

Scalars go to the device with every launch, and never come back. An array is sent when it is new or the host has changed
it, and fetched when the host wants to read what the device has changed.
"""

import enum
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastnn_kernels.bundle import Bundle
from fastnn_kernels.cuda.simulation.addresses import address_of, words_of
from fastnn_kernels.cuda.target import cuda

from ... import devices


class Role(enum.Flag):
    """Who changes an array in place. Any array may also be replaced, once the host has the latest of its role."""

    FIXED = 0
    """Nobody, or only those who copy it by themselves."""
    # The host alone:
    PARAMETERS = enum.auto()
    WEIGHTS = enum.auto()
    # Both sides:
    STATE = enum.auto()
    LEARNT = enum.auto()


@dataclass
class _Copy:
    host: np.ndarray
    """As bytes. Holding it also keeps its address from being used again."""
    device: Any
    role: Role


def _bytes(array: np.ndarray) -> np.ndarray:
    return array.reshape(-1).view(np.uint8)


def _key(array: np.ndarray) -> tuple[int, int]:
    return array.ctypes.data, array.nbytes


class Mirror:
    def __init__(self, root: Bundle, roles_of: Callable[[Bundle], dict[str, Role]]) -> None:
        """`roles_of(bundle)` names the arrays and bundles in it that the device uses, each with its role."""
        self._root, self._roles_of = root, roles_of
        self._copies: dict[tuple[int, int], _Copy] = {}
        self._newer_on_host = self._newer_on_device = Role.FIXED
        self._lay_out()

    def read(self, roles: Role) -> None:
        """Bring the host's arrays up to date."""
        if stale := roles & self._newer_on_device:
            for copy in (each for each in self._copies.values() if each.role & stale):
                copy.device.copy_to_host(copy.host)
            self._newer_on_device &= ~stale

    def edit(self, roles: Role) -> None:
        """Call it before the host changes any."""
        self.read(roles)
        self._newer_on_host |= roles

    def note_steps(self) -> None:
        self._newer_on_device = Role.STATE | Role.LEARNT

    def words(self) -> Any:
        """Bring the device up to date, and return the array there that starts with the root."""
        words = np.concatenate(self._tables)
        if stale := self._newer_on_host:
            for copy in (each for each in self._copies.values() if each.role & stale):
                copy.device.copy_to_device(copy.host)
            self._newer_on_host = Role.FIXED
        if not np.array_equal(words[self._references], self._on_host):
            self._lay_out()
            words = np.concatenate(self._tables)
        words[self._references] = self._on_device
        self._words.copy_to_device(words)
        return self._words

    def send(self, array: np.ndarray, stop: int | None = None) -> None:
        """Copy an array's first elements to the device. One that is not there yet will go whole."""
        if (copy := self._copies.get(_key(array))) and (size := array[:stop].nbytes):
            copy.device[:size].copy_to_device(copy.host[:size])

    def fetch(self, array: np.ndarray, start: int = 0, stop: int | None = None) -> np.ndarray:
        """Copy some elements from the device into the array, and return them."""
        piece = array[start:stop]
        if piece.size and (copy := self._copies.get(_key(array))):
            copy.device[start * array.itemsize : start * array.itemsize + piece.nbytes].copy_to_host(_bytes(piece))
        return piece

    def _lay_out(self) -> None:
        """Put all bundles, and all lists of them, into one array of words, and send the arrays that are new."""
        self._tables: list[np.ndarray] = []
        starts: dict[int, int] = {}
        arrays: dict[tuple[int, int], _Copy] = {}
        lists: list[np.ndarray] = []
        # For each reference: its word, the key of an array or the start of a table or None, and its length.
        links: list[tuple[int, Any, int]] = []
        filled = 0

        def reserve(table: np.ndarray) -> int:
            nonlocal filled
            self._tables.append(table)
            filled += table.size
            return filled - table.size

        def place(bundle: Bundle) -> int:
            if id(bundle) in starts:
                return starts[id(bundle)]
            start = starts[id(bundle)] = reserve(words_of(bundle))
            roles = self._roles_of(bundle)
            for position, (name, annotation) in enumerate(bundle.fields.items()):
                if annotation not in (int, float):
                    value = vars(bundle).get(name) if name in roles else None
                    link(start + 2 * position, value, roles.get(name, Role.FIXED))
            return start

        def link(word: int, value: Any, role: Role) -> None:
            if isinstance(value, Bundle):
                links.append((word, place(value), 0))
            elif isinstance(value, list):
                members = np.array([place(each) for each in value], np.int64)
                start = reserve(members)
                lists.append(members)
                links.append((word, start, members.size))
            elif value is not None and value.size:
                arrays.setdefault(_key(value), _Copy(_bytes(value), None, role)).role |= role
                links.append((word, _key(value), value.size))
            else:
                links.append((word, None, 0))

        place(self._root)
        self._send_new(arrays)
        self._words = cuda.device_array(filled, np.int64)
        base = address_of(self._words)
        for members in lists:
            members[:] = base + 8 * members
        addresses = {None: 0} | {key: address_of(copy.device) for key, copy in arrays.items()}
        self._references = np.array([(word, word + 1) for word, _, _ in links]).ravel()
        self._on_host = np.concatenate(self._tables)[self._references]
        self._on_device = np.array(
            [(base + 8 * goal if isinstance(goal, int) else addresses[goal], size) for _, goal, size in links]
        ).ravel()

    def _send_new(self, arrays: dict[tuple[int, int], _Copy]) -> None:
        self._copies = {key: copy for key, copy in self._copies.items() if key in arrays}
        needed = sum(copy.host.size for key, copy in arrays.items() if key not in self._copies)
        devices.require_memory(needed, "This network", "Use fewer synapses, or one weight for each connection.")
        for key, copy in arrays.items():
            copy.device = self._copies[key].device if key in self._copies else cuda.to_device(copy.host)
            self._copies[key] = copy
