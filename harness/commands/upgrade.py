from typing import Annotated

import typer

from ._changes import FailOn, FailOnOption, Format, FormatOption, finish
from ._options import Fence, Framework, Jobs, Only, Probes, Python, Timeout


def upgrade(
    framework: Framework,
    old: Annotated[str, typer.Argument(metavar="OLD", help="The release that you have.")],
    new: Annotated[str | None, typer.Argument(metavar="[NEW]", help="Default: the latest.")] = None,
    only: Only = None,
    fail_on: FailOnOption = FailOn.CHANGE,
    output_format: FormatOption = Format.TEXT,
    jobs: Jobs = None,
    fence: Fence = "auto",
    probes: Probes = None,
    python: Python = None,
    timeout: Timeout = 120,
) -> None:
    """Measure two releases and say what changed.

    Exits 1 on a change, and 3 if something could not be compared.
    """
    from ..measure import Options
    from ..progress import showing_progress
    from ..upgrade import subject, upgrade

    chosen = subject(framework, only or [], probes or [], python, Options(jobs=jobs, fence=fence, seconds=timeout))
    with showing_progress() as progress:
        comparison = upgrade(chosen, old, new, progress)
    finish(comparison, fail_on, output_format)
