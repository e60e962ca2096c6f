"""`nox -s bench -- [PART...]`"""

import sys
from importlib import import_module

from tabulate import tabulate

PARTS = ("rendering", "check", "proxy", "upgrade", "matrix")

if unknown := [name for name in sys.argv[1:] if name not in PARTS]:
    sys.exit(f"The bench has no part {unknown[0]!r}. Its parts are {', '.join(PARTS)}.")
for name in sys.argv[1:] or PARTS:
    rows = list(import_module(f"{__package__}.{name}").rows())
    print(tabulate(rows, [name, "measured", "target"], "github"), end="\n\n", flush=True)
