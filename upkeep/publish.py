"""Rewrites reports/published/ and the README's table from a cold run."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from baseprobe.harness.probes import find_probes
from baseprobe.reports import markdown, store
from baseprobe.reports.results import Results

README = Path("README.md")
OUT = Path("build/publish")
TABLE_MARK = "<!-- The table is written by `nox -s publish`. -->"
END_MARK = "<!-- End of the table. -->"


def measure_cold(names: Sequence[str]) -> Results:
    if unknown := sorted(set(names) - find_probes().keys()):
        sys.exit(f"Only whole frameworks are published, at their pins, and there is no probe named {unknown[0]!r}.")
    (OUT / "results.json").unlink(missing_ok=True)
    ended = subprocess.run([sys.executable, "-m", "baseprobe.harness", "run", "--cold", "--out", OUT, *names])
    if not (OUT / "results.json").exists():
        sys.exit(ended.returncode)
    return store.load(OUT)


def unmeasured(results: Results) -> set[str]:
    """The frameworks that have a gap, which is no fact about them."""
    gaps = [*(cell for cell in results.cells if cell.verdict == "broken"), *(r for r in results.replays if r.reason)]
    return {gap.id.partition("/")[0] for gap in gaps}


def with_table(readme: str, results: Results) -> str:
    before, _, rest = readme.partition(TABLE_MARK)
    return f"{before}{TABLE_MARK}\n{markdown.summary(results)}\n\n{rest[rest.index(END_MARK) :]}"


def publish(results: Results) -> None:
    """Each framework that was measured whole. The others keep what was published."""
    for name in results.frameworks.keys() - unmeasured(results):
        store.write_atomically(store.PUBLISHED / f"{name}.json", store.encode(store.only(results, name)))
    for name in set(store.published_names()) - find_probes().keys():
        (store.PUBLISHED / f"{name}.json").unlink()
    store.write_atomically(README, with_table(README.read_text("utf-8"), store.published()).encode())


if __name__ == "__main__":
    measured = measure_cold(sys.argv[1:])
    publish(measured)
    if gaps := unmeasured(measured):
        sys.exit(f"Not published, since some of it could not be measured: {', '.join(sorted(gaps))}.")
