"""Plain-text reports for the command line."""

import reprlib
from collections.abc import Sequence

from .store.run import Run


def table(rows: Sequence[Sequence[str]]) -> str:
    """The first column to the left and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows)


def summary(run: Run) -> str:
    timings, neurons = run.timings, sum(run.populations.values())
    trial = f"; trial {run.trial} of {reprlib.repr(run.trials.numbers)}" if len(run.trials) > 1 else ""
    pace = f" ({timings.simulate / run.time * 1000:.3g} s per model second)" if run.time else ""
    sections = [
        f"{neurons:,} neurons, {run.synapses:,} synapses; {run.time:g} ms at dt {run.dt:g}; seed {run.seed}{trial}\n"
        f"Built in {timings.build:.2f} s, compiled in {timings.compile:.2f} s, "
        f"simulated in {timings.simulate:.2f} s{pace}"
    ]
    if not run.finished:
        sections[0] += "\nThis run is unfinished: it is still going, or was cut short."
    if run.spikes:
        rows = [["Spikes", "Neurons", "Count", "Rate (Hz)"]]
        for name, trains in run.spikes.items():
            count, exposure = trains.total, len(trains) * (trains.stop - trains.start) / 1000
            rows.append([name, f"{len(trains):,}", f"{count:,}", f"{count / exposure:.2f}" if exposure else "-"])
        sections.append(table(rows))
    if run.traces:
        rows = [["Traces", "Variable", "Neurons", "Samples"]]
        for name, variables in run.traces.items():
            rows += [
                [name, variable, f"{each.shape[1]:,}", f"{each.shape[0]:,}"] for variable, each in variables.items()
            ]
        sections.append(table(rows))
    return "\n\n".join(sections)
