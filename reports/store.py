"""Reading, writing, narrowing and merging results."""

import codecs
import json
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from .errors import BadResults
from .results import SCHEMA, Cell, Framework, Replay, Results, Shard
from .text import listed, printable, shortened

PUBLISHED = Path(__file__).parent / "published"
MAX_BYTES = 64 * 2**20
MAX_SHARDS = 10_000

_NEXT_STEP = "Give a results.json that `baseprobe run` or `baseprobe check` wrote."
CELL_ID = re.compile(r"[^/]{1,1000}/[^/]{1,1000}/[^/]{1,1000}")
REPLAY_ID = re.compile(r"[^/]{1,1000}/[^/]{1,1000}")
_Entry = TypeVar("_Entry", Cell, Replay, Framework)


class _Header(msgspec.Struct):
    schema: int


def read(path: Path) -> bytes:
    """A JSON file's bytes. It may be a pipe, so the limit is on what is read."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise BadResults(f"Can't read {printable(str(path))}: {error.strerror}. {_NEXT_STEP}") from error
    if len(data) > MAX_BYTES:
        raise BadResults(f"{printable(str(path))} is over the limit of {MAX_BYTES >> 20} MiB. {_NEXT_STEP}")
    return data.removeprefix(codecs.BOM_UTF8)


def load(path: Path | str) -> Results:
    """A results file, or the one in a folder that `--out` wrote."""
    path = located(Path(path))
    return decode(read(path), str(path))


def located(path: Path) -> Path:
    return path / "results.json" if os.path.isdir(path) else path  # noqa: PTH112 (Path.is_dir can raise)


def decode(data: bytes, name: str) -> Results:
    name = printable(name)
    try:
        schema = msgspec.json.decode(data, type=_Header).schema
        if schema > SCHEMA:
            raise BadResults(f"{name} has schema {schema}, and this baseprobe reads {SCHEMA}. Upgrade baseprobe.")
        results = msgspec.json.decode(data, type=Results)
        _validate(results)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        cause = shortened(printable(str(error)), 200)
        raise BadResults(f"{name} is not a results file in UTF-8 JSON: {cause}. {_NEXT_STEP}") from error
    return _assembled(results.frameworks, results.cells, results.replays, results.shard)


def _validate(results: Results) -> None:
    if results.schema != SCHEMA:
        raise ValueError(f"there is no schema {results.schema}")
    if results.shard and not 1 <= results.shard.index <= results.shard.count <= MAX_SHARDS:
        raise ValueError(f"there is no shard {results.shard.index}/{results.shard.count}")
    for entries, pattern, form in (
        (results.cells, CELL_ID, "framework/surface/lever"),
        (results.replays, REPLAY_ID, "framework/surface"),
    ):
        seen = set[str]()
        for entry in entries:
            if not pattern.fullmatch(entry.id):
                raise ValueError(f'the id "{shortened(entry.id, 80)}" is not {form}')
            if entry.id in seen:
                raise ValueError(f'the id "{entry.id}" appears twice')
            seen.add(entry.id)


def _assembled(
    frameworks: dict[str, Framework], cells: Iterable[Cell], replays: Iterable[Replay], shard: Shard | None = None
) -> Results:
    return Results(
        schema=SCHEMA,
        shard=shard,
        frameworks=dict(sorted(frameworks.items())),
        cells=tuple(sorted(cells, key=lambda cell: cell.id)),
        replays=tuple(sorted(replays, key=lambda replay: replay.id)),
    )


def encode(results: Results) -> bytes:
    """The same bytes for the same results. A cell, a request, a replay and a package each have a line."""
    results = _assembled(results.frameworks, results.cells, results.replays, results.shard)
    head = _plain(replace(results, cells=(), replays=()))
    del head["cells"], head["replays"]
    text = (
        json.dumps(head, indent=1, ensure_ascii=False).removesuffix("\n}")
        + f',\n "cells": {_array(map(_cell_lines, results.cells), 2)}'
        + f',\n "replays": {_array((_line(_plain(replay)) for replay in results.replays), 2)}\n}}\n'
    )
    return text.encode(errors="replace")


_line = json.JSONEncoder(ensure_ascii=False).encode


def _plain(value: msgspec.Struct) -> dict[str, Any]:
    return msgspec.to_builtins(value, order="deterministic")


def _cell_lines(cell: Cell) -> str:
    fields = _plain(cell)
    requests = sorted(set(map(_line, fields.pop("requests"))))
    return f'{_line(fields)[:-1]}, "requests": {_array(requests, 3)}}}'


def _array(lines: Iterable[str], indent: int) -> str:
    body = ",\n".join(" " * indent + line for line in lines)
    return f"[\n{body}\n{' ' * (indent - 1)}]" if body else "[]"


def write_atomically(path: Path, data: bytes) -> None:
    """A reader sees the old file or the new one, never a part."""
    temporary = path.with_name(f".baseprobe-{os.urandom(6).hex()}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            temporary.write_bytes(data)
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise BadResults(f"Can't write {printable(str(path))}: {error.strerror}. Choose another place.") from error


def published_names() -> list[str]:
    return sorted(path.stem for path in PUBLISHED.glob("*.json"))


def published(frameworks: Iterable[str] | None = None) -> Results:
    """The committed table, or its part for the named frameworks. A name that it lacks is left out."""
    wanted = None if frameworks is None else set(frameworks)
    return merge(load(PUBLISHED / f"{name}.json") for name in published_names() if wanted is None or name in wanted)


def selected(results: Results, matches: Callable[[str], bool]) -> Results:
    """The cells whose ids match, and their frameworks. A replay is asked for as `framework/surface/replay`."""
    cells = [cell for cell in results.cells if matches(cell.id)]
    replays = [replay for replay in results.replays if matches(f"{replay.id}/replay")]
    part = _assembled({}, cells, replays)
    return replace(
        part, frameworks={name: results.frameworks[name] for name in names(part) if name in results.frameworks}
    )


def names(results: Results) -> list[str]:
    """The frameworks that have a cell or a replay."""
    return sorted({entry.id.partition("/")[0] for entry in (*results.cells, *results.replays)})


def ids(results: Results) -> list[str]:
    """Everything that a selector can match."""
    return [*(cell.id for cell in results.cells), *(f"{replay.id}/replay" for replay in results.replays)]


def only(results: Results, framework: str) -> Results:
    return selected(results, lambda cell_id: cell_id.partition("/")[0] == framework)


def merge(parts: Iterable[Results]) -> Results:
    """One whole from its parts. They may overlap where they agree, and shards must all be there."""
    parts = list(parts)
    require_every_shard([part.shard for part in parts if part.shard])
    frameworks = _united(entry for part in parts for entry in part.frameworks.items())
    cells = _united((cell.id, cell) for part in parts for cell in part.cells)
    replays = _united((replay.id, replay) for part in parts for replay in part.replays)
    return _assembled(frameworks, cells.values(), replays.values())


def require_every_shard(shards: list[Shard]) -> None:
    if len({(shard.plan, shard.count) for shard in shards}) > 1:
        raise BadResults("These shards are parts of different runs. Give every shard the same selectors and count.")
    if shards:
        count = shards[0].count
        if missing := sorted(set(range(1, count + 1)) - {shard.index for shard in shards}):
            which = listed((f"{index}/{count}" for index in missing), limit=20)
            raise BadResults(f"Missing shard {which}. Give the results of all {count}.")


def _united(entries: Iterable[tuple[str, _Entry]]) -> dict[str, _Entry]:
    united: dict[str, _Entry] = {}
    for key, entry in entries:
        first = united.setdefault(key, entry)
        if first != entry:
            fields = listed(name for name in entry.__struct_fields__ if getattr(first, name) != getattr(entry, name))
            raise BadResults(
                f"The parts conflict: they give {printable(key)} a different {fields}. "
                "Leave one out, or compare them with `baseprobe diff`."
            )
    return united
