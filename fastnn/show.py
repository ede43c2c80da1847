"""What `fastnn show` reads, and its options."""

import argparse
import re
from pathlib import Path

from .readers.options import Options
from .spikes.precision import MS_PER_UNIT
from .spikes.trains import SpikeTrains
from .store.run import Run


def _column(text: str) -> str | int:
    return int(text) if text.isdecimal() else text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kinds = "a run, SONATA, NWB or text, of which several are merged; or a sweep, a model or a checkpoint"
    parser.add_argument("files", type=Path, nargs="+", metavar="file", help=kinds)
    parser.add_argument("--trial", type=int, help="the default is the latest")
    parser.add_argument("--population", help="the default is all")
    parser.add_argument("--unit", choices=MS_PER_UNIT, help="that of the times, if the file does not say")
    parser.add_argument("--start", type=float, metavar="MS", help="when the recording began; by default 0")
    parser.add_argument("--stop", type=float, metavar="MS", help="when it ended; by default at the last spike")
    text = parser.add_argument_group("for text that is ambiguous")
    text.add_argument("--dt", type=float, metavar="MS", help="the length of a step, for times in steps")
    text.add_argument("--time-column", type=_column, metavar="COLUMN", help="a name, or a position from 0")
    text.add_argument("--id-column", type=_column, nargs="*", metavar="COLUMN", help="several, or none for one train")
    text.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="a point or a comma")
    text.add_argument("--encoding", help="the default is UTF-8")


def without_spikes(options: argparse.Namespace) -> str | None:
    """The report on a file that is a sweep, a model or a checkpoint."""
    from .contents import REPORTS
    from .store import formats

    path = formats.existing_file(options.files[0])
    if len(options.files) > 1 or (kind := formats.kind_at(path)) not in REPORTS:
        return None
    for name in (*vars(Options()), "start", "stop", "plot", "window"):
        if getattr(options, name) is not None:
            raise ValueError(f"{options.files[0]} holds a {kind}, and no spikes; leave --{name.replace('_', '-')} out.")
    return REPORTS[kind](path)


def read(options: argparse.Namespace) -> Run | dict[str, SpikeTrains]:
    from .readers.files import read_populations, read_spikes

    given = {name: getattr(options, name) for name in vars(Options())}
    span = {"start": options.start, "stop": options.stop}
    try:
        if len(options.files) == 1 and options.population is None:
            return read_populations(options.files[0], Options(**given), **span)
        return {options.population or "all": read_spikes(options.files, **given, **span)}
    except ValueError as error:  # the remedy is an option here, not a keyword
        keywords = rf"(?<= )({'|'.join(given | span)})=(?:(?=[. ,])|())"
        message = re.sub(
            keywords, lambda found: f"--{found[1].replace('_', '-')}{' ' * (found[2] is not None)}", str(error)
        )
        raise ValueError(message) from None
