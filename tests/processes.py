"""Starting MPI ranks that can import the tests' modules."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest


def mpiexec(ranks, *arguments, **options):
    """Python with these arguments on each rank."""
    pytest.importorskip("mpi4py")
    launcher = shutil.which("mpiexec", path=os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]))
    if launcher is None:
        pytest.skip("there is no mpiexec")
    paths = os.pathsep.join(filter(None, [str(Path(__file__).parent), os.environ.get("PYTHONPATH")]))
    command = [launcher, "-n", str(ranks), sys.executable, *map(str, arguments)]
    return subprocess.Popen(command, env=os.environ | {"PYTHONPATH": paths}, text=True, **options)
