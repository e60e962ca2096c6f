from pathlib import Path
from typing import Annotated

import typer

from ..errors import Exit
from ._options import Fence, Framework, Jobs, Only, Probes, Python, Timeout


def history(
    framework: Framework,
    first: Annotated[str, typer.Option("--from", metavar="VERSION", help="The oldest release.")],
    last: Annotated[str | None, typer.Option("--to", metavar="VERSION", help="Default: the latest.")] = None,
    exhaustive: Annotated[bool, typer.Option("--all", help="Measure every release, in place of bisecting.")] = False,
    only: Only = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets history/FRAMEWORK.json.")] = Path("build/probe"),
    shard: Annotated[str | None, typer.Option(metavar="I/N", help="Search one of N parts, for `report`.")] = None,
    jobs: Jobs = None,
    fence: Fence = "auto",
    probes: Probes = None,
    python: Python = None,
    timeout: Timeout = 120,
) -> None:
    """Name each release at which behaviour changed.

    After an interruption, the same command resumes. Exits 3 if no release could be measured.
    """
    from ...reports import output
    from ...reports.history_text import history_as_text
    from ..choosing import parse_shard
    from ..history import history
    from ..measure import Options
    from ..progress import showing_progress
    from ..upgrade import subject

    chosen = subject(framework, only or [], probes or [], python, Options(jobs=jobs, fence=fence, seconds=timeout))
    part = parse_shard(shard) if shard else None
    output.prepare(out)
    with showing_progress() as progress:
        found = history(chosen, first, last, exhaustive=exhaustive, shard=part, progress=progress)
    print(history_as_text(found))
    output.write_histories({found.framework: found}, out)
    print(f"Wrote {out / output.history_file(found.framework)}.")
    raise typer.Exit(Exit.OK if found.cells else Exit.NOT_MEASURED)
