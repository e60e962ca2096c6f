"""The matrix for a terminal."""

from tabulate import tabulate

from . import traffic
from .results import Results
from .text import printable, shortened


def render(results: Results, *, detail: bool) -> str:
    rows = [[printable(c.id), c.verdict, shortened(printable(traffic.outcome(c)), 44)] for c in results.cells]
    return tabulate(rows, ["cell", "verdict", ""], disable_numparse=True)
