"""The matrix as Markdown."""

from tabulate import tabulate

from .results import Results
from .text import literal


def summary(results: Results) -> str:
    return tabulate([[literal(cell.id), cell.verdict] for cell in results.cells], ["cell", "verdict"], "github")
