"""A script for an environment's own Python: `bytecode.py SITE_PACKAGES STORE PART PARTS`.

Compiling costs more than installing, and environments have most of their files in common. So each distinct file is
compiled once, into the store, and linked from there.
"""

import hashlib
import os
import py_compile
import shutil
import sys
from contextlib import suppress
from importlib.util import MAGIC_NUMBER, cache_from_source
from pathlib import Path


def compile_through(store: Path, source: Path) -> None:
    stored = store / hashlib.sha256(MAGIC_NUMBER + source.read_bytes()).hexdigest()
    if not stored.exists():
        # Environments never change, and Python corrects the file's name at import.
        unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
        py_compile.compile(str(source), str(stored), source.name, doraise=True, invalidation_mode=unchecked)
    target = Path(cache_from_source(str(source)))
    target.parent.mkdir(exist_ok=True)
    target.unlink(missing_ok=True)
    try:
        os.link(stored, target)
    except OSError:
        shutil.copyfile(stored, target)


if __name__ == "__main__":
    site, store, part, parts = sys.argv[1:]
    # Packages' own tests are never imported, and are much of numpy, scipy and pandas.
    sources = [path for path in Path(site).rglob("*.py") if "tests" not in path.relative_to(site).parts]
    for source in sorted(sources)[int(part) :: int(parts)]:
        # Packages ship templates that are not valid Python.
        with suppress(py_compile.PyCompileError, IsADirectoryError):
            compile_through(Path(store), source)
