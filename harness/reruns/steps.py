"""Runs and their steps, for reading."""

import json
import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from tabulate import tabulate

from ...origin.errors import BadRecording
from ...origin.messages import Headers
from ...origin.recording import Opening, Recording, outline
from ...origin.steps import Step, url_of
from ...reports.text import counted, printable, shortened
from ..errors import BadInput

_GIST = 100
# The fields in which providers put what was said, in a request, a response or a stream's event.
_SAID = frozenset({"content", "text", "input", "prompt", "output", "response", "delta", "partial_json", "arguments"})


def shown_command(opening: Opening) -> str:
    return shortened(printable(shlex.join(opening.command)), 300)


def listing(paths: Iterable[Path]) -> str:
    headers = ("run", "started", "steps", "exit", "command")
    return tabulate(map(_row, paths), headers, tablefmt="plain", disable_numparse=True)


def overview(recording: Recording) -> str:
    opening, ending = recording.opening, recording.ending
    lines = [f"Run {opening.id}, started {opening.started}: {shown_command(opening)}"]
    if opening.commit:
        lines.append(f"At commit {opening.commit[:12]}{', with uncommitted changes' * opening.uncommitted_changes}.")
    if opening.forked_from:
        lines.append(f"Continues run {opening.forked_from}.")
    for number, step in enumerate(recording.steps, 1):
        request, response = step.exchange.request, step.exchange.response
        lines += ["", *_heading(number, step)]
        lines.append(f"  > {shortened(_asked(request.body), _GIST)}")
        lines.append(f"  < {shortened(_answered(b''.join(response.chunks)), _GIST)}")
    steps = counted(len(recording.steps), "step")
    lines += ["", f"{steps}, exit={ending.exit}." if ending else f"The file stops short, after {steps}."]
    return "\n".join(map(printable, lines))


def detail(recording: Recording, number: int) -> str:
    if not 1 <= number <= len(recording.steps):
        raise BadInput(f"There is no step {number}: the run has {counted(len(recording.steps), 'step')}.")
    step = recording.steps[number - 1]
    request, response = step.exchange.request, step.exchange.response
    lines = [*_heading(number, step), "", "Request", *_message(request.headers, request.body)]
    lines += ["", "Response", *_message(response.headers, b"".join(response.chunks))]
    return "\n".join(map(printable, lines))


def _row(path: Path) -> list[str]:
    try:
        opening, ending = outline(path)
    except BadRecording:
        cells = [path.stem, "", "", "", "(unreadable)" if path.exists() else f"(gone from {path.readlink()})"]
    else:
        ended = [str(ending.steps), str(ending.exit)] if ending else ["cut short", ""]
        cells = [path.stem, opening.started, *ended, shortened(shown_command(opening), 60)]
    return [printable(cell) for cell in cells]


def _heading(number: int, step: Step) -> Iterator[str]:
    request, response = step.exchange.request, step.exchange.response
    outcome = f"{response.status}{', cut short' * response.cut}" if response.status else "no response"
    yield f"Step {number}: {request.method} {url_of(request)} -> {outcome}"
    if step.model:
        yield f"  Sent to model {step.model} instead."
    if step.fault:
        yield f"  {step.fault}."


def _message(headers: Headers, body: bytes) -> Iterator[str]:
    yield from (f"  {name}: {value}" for name, value in headers)
    yield ""
    try:
        text = body.decode() if (value := _parsed(body)) is None else json.dumps(value, indent=2, ensure_ascii=False)
    except (UnicodeDecodeError, RecursionError):
        text = f"({len(body):,} bytes that are not text)"
    yield from (f"  {line}" for line in text.replace("\r\n", "\n").rstrip("\n").split("\n"))


def _asked(body: bytes) -> str:
    """The last thing that a request says."""
    value: Any = _parsed(body)
    for name in ("messages", "input", "contents"):
        with suppress(LookupError, TypeError):
            if isinstance(value[name], list):
                return _gist([value[name][-1]], body, said=isinstance(value[name][-1], str))
    return _gist([value], body)


def _answered(body: bytes) -> str:
    if (whole := _parsed(body)) is not None:
        return _gist([whole], body)
    events = [line.removeprefix(b"data:") for line in body.splitlines()]
    # The Responses API says everything in pieces, and then again in whole.
    pieces = [event for event in events if b'"delta"' in event or b'"content_block"' in event]
    return _gist([_parsed(event) for event in pieces or events], body)


def _gist(values: list[Any], body: bytes, *, said: bool = False) -> str:
    with suppress(RecursionError):
        if words := "".join(_words(values, said)).strip():
            return words
    return f"({len(body):,} bytes)"


def _words(value: object, said: bool) -> Iterator[str]:
    if isinstance(value, str) and said:
        yield value
    elif isinstance(value, list):
        for item in cast(list[object], value):
            yield from _words(item, said)
    elif isinstance(value, dict):
        for name, item in cast(dict[str, object], value).items():
            if name == "name" and isinstance(item, str):
                yield f" {item} "
            elif name != "tools":
                yield from _words(item, name in _SAID or name == "message")


def _parsed(body: bytes) -> object:
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        return None
