"""Write brian2_port.json: what Brian2 makes of the example in docs/coming-from.md.

Run it with the peers' Python: .peers/bin/python data/make_brian2_port.py
"""

import json
import re
from pathlib import Path

import brian2

brian2.prefs.codegen.target = "numpy"
page = (Path(__file__).parents[1] / "docs" / "coming-from.md").read_text()
inputs, model, _ = re.findall(r"```py(?:thon)?\n(.*?)```", page, re.DOTALL)
names: dict = {}
exec(inputs + model, names)
results = {"spike_times": names["spike_times"].round(6).tolist(), "weights": names["weights"].tolist()}
Path(__file__).with_name("brian2_port.json").write_text(json.dumps(results) + "\n")
