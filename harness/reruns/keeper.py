"""Writes a run as it goes. No file is touched until there is a step to keep."""

import os
import secrets
import sys
import tempfile
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from io import FileIO
from itertools import count
from pathlib import Path

from ...origin.errors import BadRecording
from ...origin.messages import Request
from ...origin.recording import Ending, Opening, Writer, outline
from ...origin.steps import LARGE_BYTES, Step, encode_step
from ...reports.text import printable
from ..errors import BadInput
from . import folder, git
from .ledger import Note
from .program import Ended
from .variables import Variables


def say(message: str) -> None:
    """Standard output is the program's."""
    with suppress(OSError):
        print(f"baseprobe: {printable(message)}", file=sys.stderr)


class Keeper:
    """Raises BadInput, before the program runs, if the recording could not be written."""

    def __init__(
        self, command: Sequence[str], variables: Variables, out: Path | None, forked_from: str | None = None
    ) -> None:
        self._started = datetime.now(UTC)
        self.id = f"{self._started:%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
        self.path = out or folder.path_of(self.id)
        self.faults: list[str] = []
        self.failure: str | None = None
        """Why the file stops short."""
        self._command, self._variables, self._forked_from = command, variables, forked_from
        self._out = Path(os.path.realpath(out)) if out else None
        self._scrubber = variables.scrubber()
        self._file: FileIO | None = None
        self._writer: Writer | None = None
        self._note: Note | None = None
        self._numbers = count(1)
        self._writing_thread = ThreadPoolExecutor(1)
        self._writing: deque[Future[None]] = deque()
        self._prepare()
        self.commit, self.uncommitted_changes = git.state(self._out)

    @property
    def steps(self) -> int:
        return self._writer.steps if self._writer else 0

    def add(self, step: Step) -> None:
        """A large step is hashed and written on a thread, while the next calls go on."""
        as_sent = step.exchange.request
        text = encode_step(next(self._numbers), replace(step, exchange=self._scrubber.exchange(step.exchange)))
        if sum(map(len, text)) < LARGE_BYTES:
            self._catch_up()
            return self._write(text, as_sent)
        self._catch_up(leaving=1)
        self._writing.append(self._writing_thread.submit(self._write, text, as_sent))

    def _catch_up(self, leaving: int = 0) -> None:
        while len(self._writing) > leaving:
            self._writing.popleft().result()

    def _write(self, step: list[bytes], as_sent: Request) -> None:
        if self.failure:
            return
        try:
            self._writer = self._writer or self._open(as_sent)
            self._writer.add(step)
        except (OSError, BadRecording) as error:
            self._fail(error)
            say(f"{self.failure} The program goes on, unrecorded.")
        self._update_note()

    def note_fault(self, fault: str | None) -> None:
        if fault and fault not in self.faults:
            self.faults.append(fault)
            say(f"{fault}.")

    def finish(self, ended: Ended, *, met_closed_port: bool) -> None:
        self._catch_up()
        if self._writer and self._file and not self.failure:
            try:
                self._writer.finish(Ending(self.steps, ended.status, ended.output, met_closed_port))
                self._update_note()
                os.fsync(self._file.fileno())
            except OSError as error:
                self._fail(error)
        for opened in filter(None, (self._file, self._note)):
            with suppress(OSError):
                opened.close()
        if self._file and not self.steps:
            for path in {folder.path_of(self.id), self._out or self.path}:
                with suppress(OSError):
                    path.unlink()

    def _prepare(self) -> None:
        path = self._out or self.path
        try:
            if not self._out:
                folder.make()
            elif self._replaces():
                outline(path)
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryFile(dir=path.parent, buffering=0) as trial:
                trial.write(b"\n")
        except OSError as error:
            problem = f"Can't write {self.path}: {error.strerror}."
        except BadRecording:
            problem = f"{self.path} exists, and is not a recording that can be replaced."
        else:
            return
        raise BadInput(f"{printable(problem)} Nothing was run. Give --out another file.")

    def _replaces(self) -> bool:
        return bool(self._out and self._out.exists() and (self._out.stat().st_size or not self._out.is_file()))

    def _open(self, first: Request) -> Writer:
        if self._out and self._replaces():
            say(f"The run that was in {self.path} is now {folder.set_aside(self._out)}.")
        opening = Opening(
            id=self.id,
            started=f"{self._started:%Y-%m-%dT%H:%M:%SZ}",
            command=self._scrubber.command(self._command, first),
            variables=self._variables.names(first),
            commit=self.commit,
            uncommitted_changes=self.uncommitted_changes,
            forked_from=self._forked_from,
        )
        self._file = FileIO(self._out or self.path, "w", opener=lambda path, flags: os.open(path, flags, 0o600))
        writer = Writer(self._file, opening)
        if self._out:
            with suppress(OSError):
                folder.link(self.id, self._out)
        try:
            self._note = Note(writer)
        except OSError as error:
            say(f"Can't note that you made this run ({error.strerror}), so its replay will need `-- COMMAND`.")
        return writer

    def _update_note(self) -> None:
        if self._note:
            with suppress(OSError):
                self._note.update()

    def _fail(self, error: OSError | BadRecording) -> None:
        self.failure = f"Can't write {self.path}: {error.strerror}." if isinstance(error, OSError) else str(error)
