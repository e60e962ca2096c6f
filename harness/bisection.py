"""Choosing which release to measure next. Pure: releases are positions in a list, and cells are names.

Each cell is followed on its own, so that one that is broken in some releases hides no change in the others.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import pairwise

# After this many releases in a row fail for a cell, those between them are taken to fail too.
PATIENCE = 12

Measured = Mapping[int, Collection[str]]
"""For each release that was tried, the cells that could be measured."""
Differing = Callable[[int, int], Collection[str]]
"""The cells that differ between two releases that were tried."""


def next_release(first: int, last: int, measured: Measured, differing: Differing) -> int | None:
    """None when every change that the ends reveal lies between neighbours, or among releases that fail."""
    if untried := {first, last} - measured.keys():
        return min(untried)
    cells = sorted({cell for cells in measured.values() for cell in cells})
    if not cells:
        return _among_failures(sorted(measured))
    for cell in cells:
        known = sorted(position for position in measured if cell in measured[position])
        stretches = [pair for pair in pairwise(known) if cell in differing(*pair)]
        for start, end in [*stretches, (first, known[0]), (known[-1], last)]:
            tried = sorted(position for position in measured if start <= position <= end)
            gaps = [gap for gap in pairwise(tried) if _width(gap) > 1 and (gap[0] in known or gap[1] in known)]
            if gaps:
                return sum(max(gaps, key=_width)) // 2
            if (start, end) in stretches and (position := _among_failures(tried[1:-1])) is not None:
                return position
    return None


def changes(measured: Measured, differing: Differing) -> Iterator[tuple[int, int, str]]:
    """Each change: the nearest releases on either side in which the cell was measured, and the cell."""
    latest: dict[str, int] = {}
    for position in sorted(measured):
        for cell in sorted(measured[position]):
            if cell in latest and cell in differing(latest[cell], position):
                yield latest[cell], position, cell
            latest[cell] = position


def _among_failures(failed: list[int]) -> int | None:
    start, end = max(pairwise(failed), key=_width, default=(0, 0))
    return (start + end) // 2 if end - start > 1 and len(failed) < PATIENCE else None


def _width(gap: tuple[int, int]) -> int:
    return gap[1] - gap[0]
