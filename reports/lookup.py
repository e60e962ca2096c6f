"""Finding the results that `show`, `diff` and `report` are asked about."""

from collections.abc import Sequence
from pathlib import Path

from . import selectors, store
from .compare import Comparison, compare
from .errors import BadResults
from .history import History, decode_history, is_history, merge_histories, published_history
from .history_text import since_lines
from .results import Results
from .text import printable


def look_up(texts: Sequence[str], path: Path | None) -> Results:
    """What the selectors name, in a results file or else in the published table."""
    if path:
        results = store.load(path)
        selection = selectors.parse(texts, store.names(results))
    else:
        selection = selectors.parse(texts, store.published_names())
        results = store.published(selection.frameworks)
    if not texts:
        return results
    selection.require_matches(store.ids(results))
    for name, wanted in selection.frameworks.items():
        held = results.frameworks[name].version if name in results.frameworks else "no release"
        if wanted not in (None, held):
            raise BadResults(
                printable(
                    f"These results are for {name} {held}. Measure {wanted} with `baseprobe run {name}=={wanted}`."
                )
            )
    return store.selected(results, selection.matches)


def published_since(framework: str) -> list[str]:
    history = published_history(framework)
    return since_lines(history) if history else []


def compare_files(old: str, new: Path) -> Comparison:
    """OLD may be `published`, and then only the cells that NEW holds are compared."""
    results = store.load(new)
    if old == "published":
        return compare(store.published(store.names(results)), results, within_new=True)
    return compare(store.load(old), results)


def gather(names: Sequence[str]) -> tuple[Results | None, dict[str, History]]:
    """The merge of the named results files, if any, and of the named history files."""
    parts: list[Results] = []
    histories: list[History] = []
    for name in names:
        if name == "published":
            parts.append(store.published())
            continue
        for path in _files(Path(name)):
            if is_history(data := store.read(path)):
                histories.append(decode_history(data, str(path)))
            else:
                parts.append(store.decode(data, str(path)))
    return store.merge(parts) if parts else None, merge_histories(histories)


def _files(path: Path) -> list[Path]:
    """A file, or what `--out` wrote in a folder."""
    results = store.located(path)
    histories = sorted(path.glob("history/*.json")) if results != path else []
    return histories if histories and not results.exists() else [results, *histories]
