"""A table for a terminal."""

from tabulate import tabulate

from .text import WIDTH, printable, shortened


def grid(headers: list[str], body: list[list[str]]) -> str:
    """A table, cut into several that repeat the first column if it is too wide."""
    lines = [[shortened(printable(text), 48) or "-" for text in line] for line in (headers, *body)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    parts: list[list[int]] = [[0]]
    for column in range(1, len(headers)):
        if sum(widths[index] + 2 for index in parts[-1]) + widths[column] > WIDTH:
            parts.append([0])
        parts[-1].append(column)
    tables: list[str] = []
    for part in parts:
        # The headers go in as a row, since tabulate pads real ones by two columns each.
        cut = [[line[index] for index in part] for line in lines]
        rule, head, *rest, _ = tabulate(cut, disable_numparse=True, preserve_whitespace=True).splitlines()
        tables.append("\n".join([head, rule, *rest]))
    return "\n\n".join(tables)
