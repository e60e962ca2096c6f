from typing import Annotated

import typer

from ..errors import BadInput


def runs(
    run: Annotated[str | None, typer.Argument(metavar="[RUN]", help="An id, a path or `last`.")] = None,
    step: Annotated[int | None, typer.Option(metavar="N", help="Show this step whole.")] = None,
) -> None:
    """List the recorded runs, or read one step by step."""
    from ...origin.recording import read
    from ..reruns import folder, steps

    if run is not None:
        recording = read(folder.find(run))
        print(steps.overview(recording) if step is None else steps.detail(recording, step))
    elif step is not None:
        raise BadInput(f"--step needs a run, as in `baseprobe runs last --step {step}`.")
    elif paths := folder.every():
        print(steps.listing(paths))
    else:
        print(f"There is no run in {folder.RUNS} here. Make one with `baseprobe record -- COMMAND`.")
