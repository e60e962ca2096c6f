from typing import Annotated, Literal

import typer

from ..errors import BadInput
from ._reruns import Gateways, Out, Upstream, require_posix


def replay(
    run: Annotated[str, typer.Argument(metavar="RUN", help="An id, a path or `last`.")],
    command: Annotated[
        list[str] | None, typer.Argument(metavar="[-- COMMAND...]", help="Needed unless you made the recording.")
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Also fail on other headers or key order.")] = False,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="A field that may differ, such as body.metadata.date.")
    ] = None,
    worktree: Annotated[bool, typer.Option("--worktree", help="Run in a worktree of the recorded commit.")] = False,
    allow: Annotated[list[str] | None, typer.Option(metavar="HOST:PORT", help="Let a tool reach this.")] = None,
    no_fence: Annotated[bool, typer.Option("--no-fence", help="Let out everything but model calls.")] = False,
    fence: Annotated[Literal["auto", "namespace", "portable"], typer.Option(help="auto is the strongest.")] = "auto",
    partial: Annotated[bool, typer.Option("--partial", help="Use the whole steps of a truncated file.")] = False,
    from_step: Annotated[
        int | None, typer.Option("--from", metavar="N", help="Go live from step N, and save that as a new run.")
    ] = None,
    model: Annotated[str | None, typer.Option(metavar="M", help="With --from, the model for the live steps.")] = None,
    out: Out = None,
    upstream: Upstream = None,
    gateways: Gateways = None,
) -> None:
    """Rerun a program against its recording, with no provider.

    Exits 1 if a request diverges, a step is left unused or the program's exit status changes.
    """
    require_posix()
    from ..endpoints import parse_endpoint
    from ..reruns import capture, rerun
    from ..reruns.answers import parse_ignored
    from ..reruns.interception import Route

    for option, value in (("--model", model), ("--out", out), ("--upstream", upstream)):
        if value is not None and from_step is None:
            raise BadInput(f"{option} is for live steps. Add --from N, the first step to run live.")
    if model is not None and not (model.strip() and model.isprintable()):
        raise BadInput("--model takes the name of a model. Leave it out to keep the program's own.")
    if (no_fence or from_step is not None) and fence != "auto":
        raise BadInput(f"{'--no-fence' if no_fence else '--from'} runs with no fence. Leave out --fence.")
    allowed = [parse_endpoint(text) for text in allow or []]
    route, ignored = Route.parse(gateways or [], upstream), parse_ignored(ignore or [])
    wanted = rerun.Rerun(*rerun.load(run, command or [], partial=partial), route, ignored, worktree)
    if from_step is None:
        account, recording_status = rerun.replay(wanted, None if no_fence else fence, allowed), 0
    else:
        account, captured = rerun.continue_from(wanted, from_step, model, out)
        capture.tell(captured)
        recording_status = captured.status
    print(account.text(strict=strict))
    raise typer.Exit(account.status(strict=strict) or recording_status)
