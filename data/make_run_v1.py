"""Write run_v1.h5, and what it holds in run_v1.npz. Later versions must read that file as it is: never remake it."""

from pathlib import Path

import numpy as np

import fastnn as fnn

net = fnn.Network(seed=7, dtype="float64")
cells = net.add("L2/3 é", fnn.LIF(i_bias=fnn.Uniform(300, 900)), 6)
link = net.connect(
    cells, cells, fnn.AllToAll(), fnn.ExpCurrent(2, name="ampa"), weight=5, plasticity=fnn.STDP(1, 1), name="link"
)
net.record(cells[1:], start=2)
net.record(cells[::2], "v", every=1)
net.record(cells, "ampa", every=2, stop=16, mean=True)
net.record(link, "weight", every=10)
sim = fnn.Simulator(net, store=Path(__file__).with_name("run_v1.h5"))
sim.run(30)
sim.reset(trial=3)
arrays = {}
for run in sim.run(20).trials:
    for name, trains in run.spikes.items():
        arrays |= {f"{run.trial}.{name}.{field}": getattr(trains, field) for field in ("times", "ids", "labels")}
        arrays[f"{run.trial}.{name}.span"] = np.array([trains.start, trains.stop])
    for name, variables in run.traces.items():
        for variable, trace in variables.items():
            arrays |= {
                f"{run.trial}.{name}.{variable}.{field}": getattr(trace, field) for field in ("times", "ids", "values")
            }
np.savez_compressed(Path(__file__).with_name("run_v1.npz"), **arrays)
