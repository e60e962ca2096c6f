"""The `baseprobe` command. Commands import their work when they run, so that starting stays quick."""

import signal
import sys
from io import TextIOWrapper
from typing import cast

import typer

from ..origin.errors import BadRecording
from ..reports.errors import BadResults
from .commands import check, diff, history, record, replay, report, run, runs, serve, show, upgrade
from .errors import BadInput, Exit, NotMeasured

app = typer.Typer(
    help="Measures where an LLM framework's calls really go, without letting one out.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    show.show,
    run.run,
    check.check,
    diff.diff,
    upgrade.upgrade,
    history.history,
    record.record,
    replay.replay,
    runs.runs,
    report.report,
    serve.serve,
):
    app.command()(command)


def main() -> None:
    cast("TextIOWrapper", sys.stdout).reconfigure(errors="backslashreplace")
    # A script's background job starts with SIGINT ignored, and every way of stopping goes through that one.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for stop in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(stop) != signal.SIG_IGN:
            signal.signal(stop, lambda _number, _frame: signal.raise_signal(signal.SIGINT))
    try:
        app()
    except (BadInput, BadResults, BadRecording, NotMeasured) as error:
        print(f"baseprobe: {error}", file=sys.stderr)
        sys.exit(Exit.NOT_MEASURED if isinstance(error, NotMeasured) else Exit.BAD_INPUT)
