"""Finding the results that `show`, `diff` and `report` are asked about."""

from collections.abc import Sequence
from pathlib import Path

from . import selectors, store
from .compare import Comparison, compare
from .errors import BadResults
from .history import History, decode_history, is_history, merge_histories
from .results import Results
from .text import printable


def look_up(texts: Sequence[str], path: Path | None) -> Results:
    """What the selectors name, in a results file or else in the published table."""
    if path:
        results = store.load(path)
        selection = selectors.parse(texts, {entry.partition("/")[0] for entry in store.ids(results)})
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


def compare_files(old: str, new: Path) -> Comparison:
    """OLD may be `published`, and then only the cells that NEW holds are compared."""
    results = store.load(new)
    if old == "published":
        return compare(store.published(results.frameworks), results, within_new=True)
    return compare(store.load(old), results)


def gather(names: Sequence[str]) -> tuple[Results | None, dict[str, History]]:
    """The merge of the named results files, if any, and of the named history files."""
    parts: list[Results] = []
    histories: list[History] = []
    for name in names:
        if name == "published":
            parts.append(store.published())
        elif is_history(data := store.read(store.located(Path(name)))):
            histories.append(decode_history(data, name))
        else:
            parts.append(store.decode(data, name))
    return store.merge(parts) if parts else None, merge_histories(histories)
