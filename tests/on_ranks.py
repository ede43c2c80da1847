"""What the ranks of `test_mpi.py` do. The first argument names a function here, and the second is a folder."""

import os
import signal
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import fastnn as fnn
from fastnn import machine, team
from fastnn.engine import connectome
from networks import QUIET, busy, contents, everything, meddle, plastic_net, source, whole_state

NETWORKS = {
    "everything": everything,
    "busy": busy,
    "dendritic": lambda: plastic_net(fnn.TripletSTDP(w_max=40, delay="dendritic"), fnn.FixedOutDegree(40)),
    "bursts": lambda: fnn.zoo.brunel(0.04, g=3),
}


def first_half(name, **options):
    sim = fnn.Simulator(NETWORKS[name](), **options)
    sim.run(2.3)
    sim.reset(keep=("weight", "v"))
    with sim:
        for stage in range(2):
            assert contents(sim.run(6.1))
            if name == "everything":
                meddle(sim, stage)
    return sim


def second_half(sim):
    sim.run(4)
    sim.normalise(sim.network.connections[0], 300)
    sim.run(8)
    return whole_state(sim) | {"synapses": np.array([sim.recorded.synapses])} | all_synapses(sim)


def all_synapses(sim):
    return {f"synapses {each.index}": np.stack(sim.synapses(each)) for each in sim.network.connections}


def simulate(comm, folder):
    """Each network from its start, and from the checkpoints of those who came before."""
    threads = 2 if comm.size == 2 else 1
    machine.usable_cores, team.WORTH_WAKING_SECONDS, connectome._WORTH_THREADS = lambda: threads * comm.size, 0, 0
    for name in NETWORKS:
        store = folder / f"{name} run on {comm.size}.h5" if comm.size % 2 == (name == "busy") else None
        sim = first_half(name, comm=comm, threads=threads, store=store)
        assert sim.threads == threads
        sim.checkpoint(folder / f"{name} checkpoint of {comm.size}.h5")
        np.savez(folder / f"{name} result {comm.rank} of {comm.size}", **second_half(sim))
        earlier = folder / f"{name} checkpoint of {comm.size - 1}.h5"
        sim = fnn.Simulator.resume(earlier, comm=comm, threads=1, store=store and store.with_suffix(".resumed"))
        np.savez(folder / f"{name} result {comm.rank} of {comm.size}, resumed", **second_half(sim))


def disagree(comm, folder):
    """Each of these fails on every rank, and leaves them able to go on."""
    with pytest.raises(ValueError, match=r"(?s)seed is 0 there, and 1 here.*Rank 1|Every rank must describe the same"):
        fnn.Simulator(busy(seed=comm.rank), comm=comm)
    (folder / "taken.h5").touch()
    with pytest.raises(FileExistsError, match=r"taken\.h5"):
        fnn.Simulator(busy(), comm=comm, store=folder / "taken.h5")

    with pytest.raises(ValueError, match="different arguments"):
        fnn.Simulator(busy(), comm=comm, store=folder / f"{comm.rank}.h5")
    sheet = fnn.Network(seed=1)
    cells = sheet.add("cells", QUIET, positions=fnn.grid(9))
    sheet.connect(cells, cells, fnn.AllToAll(), fnn.Delta(), weight=lambda d: d + comm.rank)
    with pytest.raises(ValueError, match="other values on some ranks"):
        fnn.Simulator(sheet, comm=comm)
    twins = [fnn.Simulator(busy(), comm=comm) for _ in range(2)]
    with pytest.raises(ValueError, match="different arguments or simulators"):
        twins[comm.rank].run(1)

    net = fnn.Network()
    cells = net.add("cells", QUIET, 130, v=fnn.Uniform(0, 1))
    link = net.connect(source(net, [1]), cells[64:128], fnn.AllToAll(), fnn.ExpCurrent(5), weight=1)
    net.record(cells, "v")
    sim = fnn.Simulator(net, comm=comm)
    assert comm.allgather(sim.network.seed) == [comm.bcast(net.seed)] * comm.size
    with pytest.raises(ValueError, match=r"gave set\(\) different arguments"):
        sim.set(cells, v=np.full(130, comm.rank))
    with pytest.raises(ValueError, match=r"gave run\(\) different arguments"):
        sim.run(1 + comm.rank / 7)
    with pytest.raises(RuntimeError, match="Every rank must make the same calls"):
        sim.get(cells, "v") if comm.rank else sim.run(1)
    sim.set(link, weight=-3e38)
    sim.set(cells, c_m=1e-6)
    with pytest.raises(FloatingPointError, match=r"'cells' \(neuron 64\)"):
        sim.run(5)
    assert np.isfinite(sim.recorded.traces["cells"]["v"].values[:10]).all()
    sim.set(link, weight=0)
    sim.reset()
    assert sim.run(5).time == 5


def start_stored(comm, folder):
    sim = fnn.Simulator(busy(), comm=comm, store=folder / "run.h5")
    sim.run(5)
    return sim


def one_raises(comm, folder):
    sim = start_stored(comm, folder)
    assert comm.rank == 0, "only here"
    sim.run(1e6)


def one_raises_and_the_other_is_elsewhere(comm, folder):
    from fastnn.engine import mpi

    start_stored(comm, folder)
    mpi._GRACE_SECONDS = 0.2
    assert comm.rank == 0, "only here"
    comm.Barrier()


def one_exits_and_the_other_is_elsewhere(comm, folder):
    from fastnn.engine import mpi

    start_stored(comm, folder)
    mpi._GRACE_SECONDS = 0.2
    if comm.rank:
        sys.exit("only here")
    comm.Barrier()


def one_ends_long_before_the_other(comm, folder):
    from fastnn.engine import mpi

    start_stored(comm, folder)
    mpi._GRACE_SECONDS = 0.1
    time.sleep(comm.rank)


def one_returns(comm, folder):
    sim = start_stored(comm, folder)
    if comm.rank == 0:
        sim.run(1e6)


def one_fails_within_a_step(comm, folder):
    sim = start_stored(comm, folder)
    if comm.rank == 1:
        sim._built.stepper._courier.relay = lambda: bytearray(2**60)
    sim.run(1e6)


def signal_soon(sim, number):
    def send():
        while sim.time <= 5:
            time.sleep(0.01)
        os.kill(os.getpid(), number)

    threading.Thread(target=send, daemon=True).start()


def one_is_killed(comm, folder):
    sim = start_stored(comm, folder)
    if comm.rank == 1:
        signal_soon(sim, signal.SIGKILL)
    sim.run(1e6)


def one_is_terminated(comm, folder):
    sim = start_stored(comm, folder)
    if comm.rank == 1:
        signal_soon(sim, signal.SIGTERM)
    sim.run(1e6, checkpoint=folder / "at.h5")


if __name__ == "__main__":
    from mpi4py import MPI

    globals()[sys.argv[1]](MPI.COMM_WORLD, Path(sys.argv[2]))
