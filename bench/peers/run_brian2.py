"""Time a workload in Brian2's C++ standalone mode, and print the result as JSON."""

import argparse
import json
import tempfile

import brian2 as b2
from brian2 import Hz, ms, second

import brian2_models
from brian2_models import SYNAPSES, sparse_pair

# Potentials are plain numbers in mV. Each model uses the cheapest method that Brian2 offers for it.


def vogels_abbott(size, drift, method, exc, inh):
    equations = f"""
        dv/dt = ({drift}) / (20 * ms) : 1 (unless refractory)
        {SYNAPSES}"""
    cells = b2.NeuronGroup(size, equations, threshold="v > -50", reset="v = -60", refractory=5 * ms, method=method)
    cells.v = "-60 + 10 * rand()"
    return cells, sparse_pair(cells, f"exc += {exc}", f"inh += {inh}", 0.8)


def cuba(scale):
    return vogels_abbott(round(4000 * scale), "-49 - v + exc + inh", "exact", 1.62, -9)


def coba(scale):
    return vogels_abbott(round(4000 * scale), "-40 - v - exc * v - inh * (80 + v)", "euler", 0.4, 5.1)


def brunel(scale):
    size = round(12_500 * scale)
    leak = "dv/dt = -v / (20 * ms) : 1 (unless refractory)"
    cells = b2.NeuronGroup(size, leak, threshold="v > 20", reset="v = 10", refractory=2 * ms, method="exact")
    parts = [b2.PoissonInput(cells, "v", N=1000, rate=20 * Hz, weight=0.1)]
    for senders, weight in ((cells[: size * 4 // 5], 0.1), (cells[size * 4 // 5 :], -0.5)):
        parts.append(b2.Synapses(senders, cells, on_pre=f"v += {weight}", delay=1.5 * ms))
        parts[-1].connect(p=1250 / size)
    return cells, parts


def cobahh(scale):
    gates = "\n".join(f"d{x}/dt = (open_{x} * (1 - {x}) - close_{x} * {x}) / ms : 1" for x in "mhn")
    equations = f"""
        dv/dt = (10 * (-60 - v) + 20000 * m**3 * h * (50 - v) + 6000 * n**4 * (-90 - v) + synaptic) / (200 * ms) : 1
        synaptic = -exc * v - inh * (80 + v) : 1
        open_m = 1.28 / exprel((-50 - v) / 4) : 1
        close_m = 1.4 / exprel((v + 23) / 5) : 1
        open_h = 0.128 * exp((-46 - v) / 18) : 1
        close_h = 4 / (1 + exp((-23 - v) / 5)) : 1
        open_n = 0.16 / exprel((-48 - v) / 5) : 1
        close_n = 0.5 * exp((-53 - v) / 40) : 1
        {SYNAPSES}
        {gates}"""
    cells = b2.NeuronGroup(
        round(4000 * scale), equations, threshold="v > -20", refractory=3 * ms, method="exponential_euler"
    )
    cells.v, cells.exc, cells.inh = "-65 + 5 * randn()", "40 + 15 * randn()", "200 + 120 * randn()"
    return cells, sparse_pair(cells, "exc += 6", "inh += 67", 0.1)


WORKLOADS = {each.__name__: each for each in (cuba, coba, brunel, cobahh)} | brian2_models.WORKLOADS


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("--duration", type=float, required=True)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--folder", help="a build folder to keep")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        b2.set_device("cpp_standalone", directory=options.folder or scratch, with_output=False)
        b2.prefs.devices.cpp_standalone.openmp_threads = options.threads * (options.threads > 1)
        b2.prefs.core.default_float_dtype = getattr(b2, options.dtype)
        b2.seed(1)
        cells, parts = WORKLOADS[options.workload](options.scale)
        monitor, seconds = b2.SpikeMonitor(cells), options.duration / 1000
        b2.Network(cells, monitor, *parts).run(seconds * second, namespace={})
        result = {
            "peer": f"Brian2 {b2.__version__}, {options.dtype}, {options.threads} threads",
            "seconds_per_model_second": b2.device._last_run_time / seconds,
            "rates_hz": [int(monitor.num_spikes) / len(cells) / seconds],
        }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
