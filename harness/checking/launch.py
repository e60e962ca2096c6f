"""Runs a user's program in a fence, to the end of its last process."""

import asyncio
import signal
import sys
import tempfile
from collections.abc import Container, Mapping
from pathlib import Path
from subprocess import PIPE, STDOUT

from ...origin.decoy import Decoy
from ..fences.enclosure import Enclosure, Fence
from ..judge import Ending
from .program import Program
from .streams import Input, Output

GRACE_SECONDS = 3
"""For a program that is interrupted to send what it sends at exit."""
TIMED_OUT = "it was still running at the time limit"

_STAGES = {
    "": "before the server listened on port {port}",
    "driving": "while the driver ran",
    "stopping": "while the server was stopping",
}


class Launcher:
    def __init__(self, program: Program, fence: Fence, stdin: Input | None) -> None:
        self._program, self._fence, self._stdin = program, fence, stdin
        self.interrupted = asyncio.Event()

    async def launch(
        self, decoy: Decoy, env: Mapping[str, str], local_ports: Container[int], output: Output | None
    ) -> Ending:
        """Without `output`, the program writes where baseprobe does."""
        if self._stdin:
            self._stdin.rewind()
        with tempfile.TemporaryFile() as report:
            async with self._fence.enclose(
                self._command(report.fileno()),
                decoy,
                env=env,
                stdin=PIPE if self._stdin and self._stdin.is_piped else None,
                stdout=PIPE if output else None,
                stderr=STDOUT if output else None,
                pass_fds=[report.fileno()] if self._program.drive else [],
                local_ports=local_ports,
            ) as enclosure:
                cut = await self._attend(enclosure, output)
            report.seek(0)
            state, _, detail = report.read().decode().strip().rpartition("\n")[2].partition(" ")
        if cut:
            stage = _STAGES.get(state, "").format(port=self._program.ready) if self._program.drive else ""
            return Ending("cut-short", f"{cut} {stage}".strip())
        if self._program.drive:
            return self._driven_ending(state, detail)
        return self._ending("it", enclosure.process.returncode or 0)

    def _command(self, report: int) -> list[str]:
        program = self._program
        if program.drive is None:
            return [*program.command]
        import psutil

        conductor = [sys.executable, "-I", "-S", str(Path(__file__).with_name("conductor.py"))]
        libraries = Path(psutil.__file__).parent.parent
        return [*conductor, str(libraries), str(report), str(program.ready), program.drive, *program.command]

    async def _attend(self, enclosure: Enclosure, output: Output | None) -> str | None:
        """Wait for the end, and return the reason if it had to be brought about."""
        process = enclosure.process
        collecting = output and process.stdout and asyncio.create_task(output.collect(process.stdout))
        ended = asyncio.create_task(process.wait())
        waits = [ended, asyncio.create_task(self.interrupted.wait())]
        feeding = (
            self._stdin
            and process.stdin
            and asyncio.create_task(self._stdin.feed(process.stdin, enclosure.decoy.exceed))
        )
        await asyncio.wait(waits, timeout=self._program.seconds, return_when=asyncio.FIRST_COMPLETED)
        cut = None
        if not ended.done():
            limit = f"{TIMED_OUT} of {self._program.seconds} s"
            cut = "it was interrupted" if self.interrupted.is_set() else limit
            enclosure.signal(signal.SIGINT)
            await asyncio.wait([ended], timeout=GRACE_SECONDS)
            enclosure.kill()
        for task in filter(None, [waits[1], feeding]):
            task.cancel()
        await ended
        if collecting:
            await collecting
        return cut

    def _driven_ending(self, state: str, detail: str) -> Ending:
        match state:
            case "server" | "driver":
                return self._ending(f"the {state}", int(detail))
            case "never-ready":
                how = f"ended with status {detail}"
                return Ending("cut-short", f"the server {how} before it listened on port {self._program.ready}")
            case "stuck":
                return Ending("cut-short", f"the server was still running {detail} s after it was asked to stop")
            case _:
                return Ending("cut-short", "the server or the driver killed the process that runs them")

    def _ending(self, who: str, status: int) -> Ending:
        number = -status if status < 0 else status - 128
        if number in signal.Signals.__members__.values():
            return Ending("cut-short", f"{who} was killed by {signal.Signals(number).name}")
        if status and not self._program.ignore_exit:
            return Ending("failed", f"{who} exited with status {status}")
        return Ending("finished")
