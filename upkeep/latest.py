"""Moves probes to their latest releases, publishes what those do, and describes the changes for a pull request."""

import sys
from pathlib import Path

from baseprobe.harness.environments import InstallFailed, pin
from baseprobe.harness.probes import find_probes
from baseprobe.reports import changes, store
from baseprobe.reports.compare import compare

from .publish import measure_cold, publish, unmeasured

DESCRIPTION = Path("build/latest.md")


def main(names: list[str]) -> None:
    probes = [probe for name, probe in find_probes().items() if name in names or not names]
    files = {probe.name: {p: p.read_bytes() for p in probe.folder.iterdir() if p.is_file()} for probe in probes}
    held_back = set[str]()
    for probe in probes:
        try:
            pin(probe)
        except InstallFailed as failure:
            print(f"{probe.name} can't be pinned: {failure}", file=sys.stderr)
            held_back.add(probe.name)
    old, new = store.published(files), measure_cold(names)
    publish(new)
    # Pins and published results move together or not at all.
    for name in (held_back := held_back | unmeasured(new)):
        for path, content in files[name].items():
            path.write_bytes(content)
    left = f"\n\nLeft at the old pins, since the latest could not be measured: {', '.join(sorted(held_back))}."
    DESCRIPTION.write_text(changes.as_markdown(compare(old, new)) + left * bool(held_back) + "\n", "utf-8")


if __name__ == "__main__":
    main(sys.argv[1:])
