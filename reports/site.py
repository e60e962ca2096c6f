"""The static site: a front page, a page for each framework, and a page of evidence for each surface."""

import hashlib
import json
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import cast

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ..origin.providers import PROVIDERS
from . import advice, changes, findings, glossary, history_text, table, text, traffic
from .badges import badge
from .history import History, published_history
from .results import CONTROL, Cell, Results
from .schema import json_schema

SIGNATURE = "Written by baseprobe, which replaces or removes this file on its next run."
FOLDERS = ("frameworks", "badges")
_TEMPLATES = Path(__file__).parent / "templates"


def pages(results: Results, histories: Mapping[str, History]) -> dict[str, str]:
    """Each file's text by its path. The front page is last, so that it is written after what it links to."""
    template = _environment().get_template
    rows = table.rows(results)
    files = {name: f"/* {SIGNATURE} */\n{(_TEMPLATES / name).read_text('utf-8')}" for name in ("site.css", "site.js")}
    files["results.schema.json"] = json.dumps({"$comment": SIGNATURE, **json_schema()}, indent=1) + "\n"
    for row in rows:
        name = slug(row.name)
        history = histories.get(row.name) or (published_history(row.name) if row.probe else None)
        files[f"badges/{name}.svg"] = template("badge.svg").render(badge=badge(row))
        files[f"frameworks/{name}.html"] = template("framework.html").render(row=row, history=history, root="../")
        for surface in row.cells:
            page = template("surface.html").render(row=row, surface=surface, root="../../")
            files[f"frameworks/{name}/{slug(surface)}.html"] = page
    files["index.html"] = template("index.html").render(rows=rows, results=results, root="")
    return files


@cache
def slug(name: str) -> str:
    """A file name that is safe, and unique even where letter case is ignored."""
    if re.fullmatch(r"[a-z0-9][a-z0-9-]{0,63}", name):
        return name
    return f"{re.sub(r'[^a-z0-9]+', '-', name.lower())[:40].strip('-')}_{_digest(name)}"


@cache
def anchor(lever: str) -> str:
    # The page's own ids are kept from a user's variable of the same name.
    plain = re.fullmatch(r"[\w+-]{1,200}", lever, re.ASCII) and lever not in ("content", "replay", "source")
    return lever if plain else f"lever.{_digest(lever)}"


def evidence(entry_id: str) -> str:
    """The stable link, from the site's root, to a cell's or a replay's evidence."""
    framework, surface, *lever = entry_id.split("/")
    return f"frameworks/{slug(framework)}/{slug(surface)}.html#{anchor(lever[0]) if lever else 'replay'}"


def _digest(name: str) -> str:
    return hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:10]


def _filterable(row: table.Row, cells: list[Cell]) -> dict[str, str]:
    """The attributes by which the front page's script filters a line."""
    probe = row.probe
    words = [probe.package or "", *(surface.uses for surface in probe.surfaces.values())] if probe else []
    return {
        "data-name": slug(row.name),
        "data-words": text.printable(" ".join([row.name, row.title, *words])),
        "data-language": probe.language if probe else "",
        "data-cells": json.dumps(sorted({(cell.lever, table.shown(cell)) for cell in cells}), separators=(",", ":")),
    }


def _pieces(code: str) -> list[str]:
    """The parts between which a long name may wrap."""
    return re.split(r"(?<=[._(=/])(?=\w\w)", code)


def _visible(value: object) -> object:
    """Bidi controls could reorder the words around them, so they are spelled out as in a terminal."""
    if type(value) is not str or value.isprintable():
        return value
    return "\n".join(text.printable(line.expandtabs(4)) for line in value.replace("\r\n", "\n").split("\n"))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    cast("dict[str, object]", environment.globals).update(
        advice=advice,
        changes=changes,
        findings=findings,
        glossary=glossary,
        history_text=history_text,
        table=table,
        traffic=traffic,
        anchor=anchor,
        badge=badge,
        pieces=_pieces,
        filterable=_filterable,
        counted=text.counted,
        evidence=evidence,
        listed=text.listed,
        slug=slug,
        CONTROL=CONTROL,
        PROVIDERS=PROVIDERS,
        SIGNATURE=SIGNATURE,
    )
    return environment
