"""Write checkpoint_v1.h5, killed_v1.h5 (its run, cut short within a commit) and what that holds in checkpoint_v1.npz.

Later versions must go on from these files as they are: never remake them.
"""

import os
import sys
from pathlib import Path

import numpy as np

import fastnn as fnn
from fastnn.store.journal import Transaction

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent / "tests"))


def network():
    """It draws nothing through a logarithm, so that its wiring is the same on any processor."""
    net, delay = fnn.Network(seed=7, dtype="float64"), fnn.Uniform(0.1, 3)
    cells = net.add("L2/3 é", fnn.LIF(i_bias=fnn.Uniform(500, 2000)), 70, v=fnn.Uniform(-65, -50))
    noise = net.add("noise", fnn.PoissonSource(200), 5)
    cue = net.add("cue", fnn.SpikeSource(fnn.SpikeTrains([0, 7.5, 10])))
    units = net.add("units", fnn.RateUnit(softness=1), 2)
    learning = {"plasticity": [fnn.STDP(1, 1), fnn.ShortTerm(0.5, 50)], "name": "link"}
    net.connect(cells, cells, fnn.FixedInDegree(2), fnn.ExpCurrent(2), weight=50, delay=delay, **learning)
    for source in (noise, cue, units):
        net.connect(source, cells[::9], fnn.AllToAll(), fnn.Delta(), weight=fnn.Uniform(0, 0.5), delay=delay)
    net.drive(cells, fnn.PoissonDrive(1000, fnn.Delta(), weight=0.1))
    net.record(cells)
    net.record(cells[::30], "v", every=1)
    net.record(net["link"], "weight", every=4, mean=True)
    return net


def main():
    from networks import contents

    np.savez_compressed(HERE / "checkpoint_v1.npz", **contents(fnn.Simulator(network()).run(12)))
    os.chdir(HERE)
    with fnn.Simulator(network(), store="killed_v1.h5", threads=2, metadata={"purpose": "format version 1"}) as sim:
        sim._log.writer.path = Path("killed_v1.h5")  # or the checkpoint would name the folder it was made in
        sim.run(8)
        sim.checkpoint("checkpoint_v1.h5")
        sim.run(4)
        Transaction._apply = lambda *_: os._exit(0)
        sim.checkpoint("never.h5")


if __name__ == "__main__":
    main()
