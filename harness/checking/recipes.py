"""The published recipes that stop what a program was seen to send."""

from collections.abc import Iterable

from ...reports.advice import Sealing, sealing
from ...reports.results import Request, Results
from ...reports.table import Row, rows


def matching(escapes: Iterable[Request], published: Results) -> list[tuple[Row, Sealing]]:
    """The frameworks that were measured to send the same, and to stop under their recipe.

    Every framework makes model calls, so only other traffic tells which one this is.
    """
    marks = {_mark(request) for request in escapes if not request.model_call}
    return [
        (row, recipe)
        for row in rows(published)
        if (surfaces := {cell.surface for cell in row.all_cells if marks.intersection(map(_mark, cell.requests))})
        and (recipe := sealing(row))
        and any(cell.surface in surfaces for cell in recipe.proved)
    ]


def _mark(request: Request) -> tuple[str, int, str, str | None]:
    return request.host, request.port, request.method, request.path
