import os
import sys
from typing import Annotated

import typer

from ..errors import BadInput


def serve(port: Annotated[int, typer.Option(help="The port on 127.0.0.1. 0 picks a free one.")] = 9979) -> None:
    """Run the canned origin alone, and log every request."""
    import asyncio
    import socket

    from ...origin.standalone import serve_until_signalled
    from ...reports.text import printable

    def log(line: str) -> None:
        try:
            print(printable(line), flush=True)
        except BrokenPipeError:
            # A script that read the URL and closed the pipe still wants its answers.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

    if not 0 <= port <= 65535:
        raise BadInput(f"There is no port {port}. Give --port a number from 1 to 65535, or 0 for any free one.")
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise BadInput(
            f"Can't listen on 127.0.0.1:{port}: {os.strerror(error.errno or 0)}. "
            "Choose another with --port, or --port 0 for any free one."
        ) from None
    asyncio.run(serve_until_signalled(listener, log))
