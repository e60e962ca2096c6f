"""Installing an old release, whose companion packages may not have existed yet, or may not have accepted it."""

from collections.abc import Callable, Sequence

from .model import PASSING, InstallFailed


def install_what_fits(install: Callable[[Sequence[str]], object], packages: Sequence[str]) -> None:
    """The first package, and as many others as go with it. Only the surfaces that import one left out are broken."""

    def fits(chosen: Sequence[str]) -> bool:
        try:
            install(chosen)
        except InstallFailed as failure:
            if len(chosen) == 1 or str(failure) in PASSING:
                raise
            return False
        return True

    if not fits(packages):
        kept: list[str] = []
        for package in packages:
            if fits([*kept, package]):
                kept.append(package)
