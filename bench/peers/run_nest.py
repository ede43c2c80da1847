"""Time a workload in NEST, and print the result as JSON."""

import argparse
import json
import math
import os
import resource
import sys
import time

os.environ["PYNEST_QUIET"] = "1"
import nest


def vogels_abbott(model, own, weights):
    common = {"C_m": 200.0, "V_th": -50.0, "V_reset": -60.0, "t_ref": 5.0, "tau_syn_ex": 5.0, "tau_syn_in": 10.0}
    cells = nest.Create(model, 4000, common | own | {"V_m": nest.random.uniform(-60, -50)})
    for senders, weight in zip((cells[:3200], cells[3200:]), weights, strict=True):
        nest.Connect(senders, cells, {"rule": "pairwise_bernoulli", "p": 0.02}, {"weight": weight, "delay": 0.8})
    return [cells]


def cuba():
    return vogels_abbott("iaf_psc_exp", {"E_L": -49.0, "tau_m": 20.0}, (16.2, -90.0))


def coba():
    return vogels_abbott(
        "iaf_cond_exp", {"E_L": -60.0, "g_L": 10.0, "I_e": 200.0, "E_ex": 0.0, "E_in": -80.0}, (4.0, -51.0)
    )


def brunel():
    cells = nest.Create(
        "iaf_psc_delta", 12_500, {"E_L": 0.0, "V_m": 0.0, "V_reset": 10.0, "V_th": 20.0, "tau_m": 20.0, "t_ref": 2.0}
    )
    static = {"synapse_model": "static_synapse_hpc", "delay": 1.5}
    nest.Connect(nest.Create("poisson_generator", params={"rate": 20_000.0}), cells, syn_spec=static | {"weight": 0.1})
    for senders, degree, weight in ((cells[:10_000], 1000, 0.1), (cells[10_000:], 250, -0.5)):
        nest.Connect(senders, cells, {"rule": "fixed_indegree", "indegree": degree}, static | {"weight": weight})
    return [cells]


def microcircuit():
    """The tables come on standard input, from fastnn's zoo, so that both simulators get the same."""
    tables, groups = json.load(sys.stdin), {}
    cell = {"E_L": -65.0, "V_reset": -65.0, "V_th": -50.0, "C_m": 250.0, "tau_m": 10.0, "t_ref": 2.0}
    for name, size, bias, v in tables["populations"]:
        own = {"tau_syn_ex": 0.5, "tau_syn_in": 0.5, "I_e": bias, "V_m": nest.random.normal(*v)}
        groups[name] = nest.Create("iaf_psc_exp", size, cell | own)
        nest.CopyModel("static_synapse_hpc", name)  # one synapse model holds at most 2**27 synapses a thread
    for source, target, count, *drawn in tables["connections"]:
        weight, delay = (
            nest.math.redraw(nest.random.normal(mean, std), min=low, max=high) for mean, std, low, high in drawn
        )
        synapses = {"synapse_model": source, "weight": weight, "delay": delay}
        nest.Connect(groups[source], groups[target], {"rule": "fixed_total_number", "N": count}, synapses)
    return list(groups.values())


def plastic():
    tau, weight = 0.32582722403722841, 45.609600316541
    cell = {"E_L": 0.0, "V_reset": 0.0, "V_th": 20.0, "C_m": 250.0, "tau_m": 10.0, "t_ref": 0.5, "tau_minus": 30.0}
    cell |= {"tau_syn_ex": tau, "tau_syn_in": tau, "V_m": nest.random.normal(5.7, 7.2)}
    exc, inh = (nest.Create("iaf_psc_alpha", size, cell) for size in (9000, 2250))
    static = {"synapse_model": "static_synapse_hpc", "delay": 1.5, "weight": weight}
    noise = nest.Create("poisson_generator", params={"rate": 1.685 * 20 * 1000 / (10 / 250 * weight * math.e * tau)})
    nest.Connect(noise, exc + inh, syn_spec=static)
    nest.SetDefaults("stdp_pl_synapse_hom_hpc", {"lambda": 0.1, "alpha": 0.0513, "mu": 0.4, "tau_plus": 15.0})
    for source, target, changes in (
        (exc, exc, {"synapse_model": "stdp_pl_synapse_hom_hpc"}),
        (exc, inh, {}),
        (inh, exc + inh, {"weight": -5 * weight}),
    ):
        nest.Connect(
            source,
            target,
            {"rule": "fixed_indegree", "indegree": len(source), "allow_autapses": False},
            static | changes,
        )
    return [exc, inh]


WORKLOADS = {each.__name__: each for each in (cuba, coba, brunel, microcircuit, plastic)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("--duration", type=float, required=True)
    parser.add_argument("--warm-up", type=float, default=0)
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    nest.verbosity = nest.VerbosityLevel.ERROR
    nest.set(local_num_threads=options.threads, resolution=0.1, rng_seed=1)
    began = time.perf_counter()
    groups = WORKLOADS[options.workload]()
    recorders = nest.Create("spike_recorder", len(groups), {"start": options.warm_up})
    for group, recorder in zip(groups, recorders, strict=True):
        nest.Connect(group, recorder)
    with nest.RunManager():
        build_seconds = time.perf_counter() - began
        nest.Run(options.warm_up)
        began = time.perf_counter()
        nest.Run(options.duration)
        run_seconds = time.perf_counter() - began
    seconds = options.duration / 1000
    result = {
        "peer": f"NEST {nest.__version__}, {options.threads} threads",
        "seconds_per_model_second": run_seconds / seconds,
        "build_seconds": build_seconds,
        "peak_memory_gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9,
        "rates_hz": [
            recorder.n_events / len(group) / seconds for group, recorder in zip(groups, recorders, strict=True)
        ],
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
