"""The compile cache, what gets imported, and the docs' code."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import fastnn as fnn
import fastnn_kernels

ROOT = Path(__file__).parents[1]
JOBS = """
import json, multiprocessing, sys
import fastnn as fnn

def job(_=None):
    return fnn.Simulator(fnn.zoo.cuba(0.5), threads=2).run(300).spikes["cells"].ids.tolist()

if __name__ == "__main__":
    results = []
    for method in sys.argv[1:]:
        with multiprocessing.get_context(method).Pool(2) as pool:
            results += pool.map(job, range(2))
    print(json.dumps([*results, job()]))
"""


def python(*arguments, **environment):
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)], env=os.environ | environment, stdout=subprocess.PIPE, text=True
    )


def output(process):
    text = process.communicate(timeout=300)[0]
    assert process.returncode == 0
    return json.loads(text)


def test_jobs_that_start_together_on_an_empty_cache_agree(tmp_path):
    (tmp_path / "jobs.py").write_text(JOBS)
    cache = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    started = [python(tmp_path / "jobs.py", method, **cache) for method in ("spawn", "fork")]
    expected = fnn.Simulator(fnn.zoo.cuba(0.5)).run(300).spikes["cells"].ids.tolist()
    assert [result for process in started for result in output(process)] == [expected] * 6
    written = {path: path.stat().st_mtime_ns for path in (tmp_path / "cache").rglob("*")}
    assert output(python(tmp_path / "jobs.py", **cache)) == [expected]
    assert {path: path.stat().st_mtime_ns for path in (tmp_path / "cache").rglob("*")} == written


DRAW = """
import fastnn, numpy
from fastnn.engine.streams import draw
print(draw(fastnn.Uniform(0, 1), 1, numpy.arange(1)).tolist())
"""


def test_editing_a_callee_recompiles_its_callers(tmp_path):
    copy = shutil.copytree(Path(fastnn_kernels.__file__).parent, tmp_path / "fastnn_kernels")
    environment = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONPATH": str(tmp_path)}
    before = output(python("-c", DRAW, **environment))
    (copy / "philox.py").write_text((copy / "philox.py").read_text().replace("_ROUNDS = 10", "_ROUNDS = 7  # edited"))
    assert output(python("-c", DRAW, **environment)) != before


def test_an_unwritable_or_damaged_cache_does_no_harm(tmp_path):
    expected = output(python("-c", DRAW, NUMBA_CACHE_DIR=str(tmp_path)))
    (entry,) = (path for path in tmp_path.rglob("*") if path.is_file() and path.suffix != ".lock")
    entry.write_bytes(entry.read_bytes()[:500])
    assert output(python("-c", DRAW, NUMBA_CACHE_DIR=str(tmp_path))) == expected
    assert output(python("-c", DRAW, NUMBA_CACHE_DIR=str(entry / "below a file"))) == expected


def test_slow_libraries_wait_until_they_are_needed():
    code = """
import json, sys, fastnn as fnn
def loaded(): return [name for name in ("numba", "h5py", "matplotlib", "tqdm") if name in sys.modules]
net = fnn.zoo.cuba(0.1)
described = loaded()
fnn.Simulator(net).run(1)
print(json.dumps([described, loaded()]))
"""
    assert output(python("-c", code)) == [[], ["numba"]]


def test_kernels_never_import_fastnn():
    sources = Path(fastnn_kernels.__file__).parent.rglob("*.py")
    assert [
        path.name for path in sources if re.search(r"^\s*(from|import) fastnn\b", path.read_text(), re.MULTILINE)
    ] == []


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))], ids=lambda page: page.name
)
def test_the_docs_code_runs_and_their_links_lead_somewhere(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text()
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {"__name__": "docs"})
    links = re.findall(r"\]\((?!http|#)([^)#]+)", re.sub(r"(?s)```.*?```", "", text))
    assert [link for link in links if not (page.parent / link).exists()] == []
