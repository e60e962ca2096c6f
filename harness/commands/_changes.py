"""The options and the ending that commands which print a comparison share."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from ..errors import Exit

if TYPE_CHECKING:
    from ...reports.compare import Comparison


class FailOn(StrEnum):
    CHANGE = "change"
    WORSE = "worse"


class Format(StrEnum):
    TEXT = "text"
    MARKDOWN = "markdown"
    JSON = "json"


FailOnOption = Annotated[
    FailOn, typer.Option("--fail-on", case_sensitive=False, help="What exits 1. `worse` lets a fix pass.")
]
FormatOption = Annotated[
    Format, typer.Option("--format", case_sensitive=False, help="`markdown` suits a pull request.")
]


def status(comparison: "Comparison", fail_on: FailOn) -> Exit:
    if comparison.worse or (comparison.changes and fail_on is FailOn.CHANGE):
        return Exit.GATE_TRIPPED
    return Exit.OK if comparison.complete else Exit.NOT_MEASURED


def finish(comparison: "Comparison", fail_on: FailOn, output_format: Format) -> NoReturn:
    from ...reports import changes

    renderers = {Format.TEXT: changes.as_text, Format.MARKDOWN: changes.as_markdown, Format.JSON: changes.as_json}
    print(renderers[output_format](comparison))
    raise SystemExit(status(comparison, fail_on))
