from pathlib import Path
from typing import Annotated

import typer

from ._changes import FailOn, FailOnOption, Format, FormatOption, finish


def diff(
    old: Annotated[str, typer.Argument(metavar="OLD", help="A results file, or `published`.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="A results file.")],
    fail_on: FailOnOption = FailOn.CHANGE,
    output_format: FormatOption = Format.TEXT,
) -> None:
    """Say what changed between two results files, worst first.

    Exits 1 on a change, and 3 if something could not be compared.
    """
    from ...reports.lookup import compare_files

    finish(compare_files(old, new), fail_on, output_format)
