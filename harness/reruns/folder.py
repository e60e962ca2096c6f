"""`.baseprobe/runs/`: a file for each run, or a link to where `--out` put it."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from ...origin.recording import outline
from ...reports.text import listed, printable
from ..errors import BadInput

RUNS = Path(".baseprobe/runs")
SUFFIX = ".recording"


def path_of(run_id: str) -> Path:
    return RUNS / f"{run_id}{SUFFIX}"


def make() -> None:
    for folder in (RUNS.parent, RUNS):
        folder.mkdir(mode=0o700, exist_ok=True)
    with suppress(FileExistsError), (RUNS.parent / ".gitignore").open("x") as file:
        file.write("*\n")


def link(run_id: str, out: Path) -> None:
    make()
    path_of(run_id).symlink_to(os.path.relpath(out, RUNS.resolve()))


def set_aside(out: Path) -> Path:
    """Moves a recording here, in the place of its link."""
    make()
    kept = path_of(outline(out)[0].id)
    if kept.is_symlink():
        kept.unlink()
    while kept.exists():  # A copy of a run, which may differ from it.
        kept = kept.with_stem(f"{kept.stem}-copy")
    return Path(shutil.move(out, kept))


def every() -> list[Path]:
    """Oldest first."""
    return sorted(RUNS.glob(f"*{SUFFIX}"), key=lambda path: (path.lstat().st_mtime_ns, path))


def find(run: str) -> Path:
    """The file for `last`, a path, or an id or its start."""
    if run.lower() == "last":
        if not (paths := every()):
            raise BadInput(f"There is no run in {RUNS} here. Make one with `baseprobe record -- COMMAND`.")
        return paths[-1]
    if os.path.lexists(run) or os.sep in run:
        return Path(run)
    found = [path for path in every() if run and path.name.startswith(run.lower())]
    if path_of(run) in found or len(found) == 1:
        return path_of(run) if path_of(run) in found else found[0]
    if found:
        raise BadInput(f'"{printable(run)}" starts {listed([path.stem for path in found], 3)}. Give more of the id.')
    raise BadInput(f'There is no run or file named "{printable(run)}". `baseprobe runs` lists the runs.')
