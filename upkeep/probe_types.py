"""Type-checks each Python probe against its own environment."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from baseprobe.harness.environments import Wanted, prepare
from baseprobe.harness.probes import Probe, find_probes


def passes(probe: Probe) -> bool:
    environment = prepare(Wanted(probe))
    # By venvPath and not --pythonpath, which would start the environment's Python outside a fence.
    settings = {"typeCheckingMode": "standard", "venvPath": str(environment.root.parent), "venv": environment.root.name}
    print(probe.name, end=": ", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "pyrightconfig.json").write_text(json.dumps(settings))
        return subprocess.run(["pyright", "--project", folder, probe.script]).returncode == 0


if __name__ == "__main__":
    probes = find_probes()
    chosen = [probes[name] for name in sys.argv[1:] or probes if probes[name].language == "python"]
    if failed := [probe.name for probe in chosen if not passes(probe)]:
        sys.exit(f"These probes have type errors: {', '.join(failed)}.")
