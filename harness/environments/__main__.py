"""`python -m baseprobe.harness.environments NAME...` pins probes at their latest releases."""

import sys
from pathlib import Path

from ..errors import BadInput
from ..probes import find_probes
from . import InstallFailed, pin, pinned_version


def main(names: list[str]) -> None:
    if not names:
        raise BadInput("Name the probes to pin, or give their folders.")
    for name in names:
        probes = find_probes([Path(name)] if "/" in name else [])
        if not (probe := probes.get(Path(name).name.lower())):
            raise BadInput(f'No probe named "{name}". The probes are {", ".join(probes)}.')
        try:
            pin(probe)
        except InstallFailed as error:
            raise BadInput(f"{probe.name} can't be pinned: {error}") from None
        print(probe.name, pinned_version(probe))


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except BadInput as error:
        sys.exit(f"baseprobe: {error}")
