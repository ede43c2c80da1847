"""Import the modules named as arguments once. Then run each line of input, a script and its arguments as a JSON list.

Each script has a fresh fork to itself, and the input until it ends. The imports take longer than most timings do.
"""

import importlib
import json
import os
import runpy
import sys

for name in sys.argv[1:]:
    importlib.import_module(name)
for line in sys.stdin:
    if os.fork() == 0:
        sys.argv = json.loads(line)
        runpy.run_path(sys.argv[0], run_name="__main__")
        sys.stdout.flush()
        os._exit(0)
    if os.wait()[1]:
        sys.exit(f"This failed: {line}")
