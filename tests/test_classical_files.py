"""Saved classical networks."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import fastnn as fnn

FOLDER = Path(__file__).parents[1] / "data" / "classical_v1"
with np.load(FOLDER / "facts.npz") as _file:
    FACTS = dict(_file)


def assert_same(found, expected):
    found = np.concatenate(found, axis=None) if isinstance(found, list) and np.ndim(found[0]) else np.asarray(found)
    assert found.tolist() == expected.tolist() if expected.dtype.kind != "f" else found == pytest.approx(expected)


@pytest.mark.parametrize("name", sorted({key.split(".")[0] for key in FACTS if "." in key}))
def test_a_file_of_version_1_opens_whole_and_goes_on_learning(name, tmp_path):
    facts = {key.split(".")[1]: value for key, value in FACTS.items() if key.startswith(f"{name}.")}
    inputs, method, old = facts["inputs"], str(facts["method"]), fnn.load(FOLDER / f"{name}.h5")
    assert repr(old).startswith(type(old).__name__)
    fnn.save(old, tmp_path / "again.h5")
    for model in (fnn.load(tmp_path / "again.h5"), pickle.loads(pickle.dumps(old)), old):
        assert_same(getattr(model, method)(inputs), facts["answers"])
        for attribute in (key for key in facts if key.endswith("_")):
            assert_same(getattr(model, attribute), facts[attribute])
        if "continued" in facts:
            assert_same(getattr(model.partial_fit(inputs, FACTS["y"]), method)(inputs), facts["continued"])
