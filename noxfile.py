"""`nox -s probe` prints the matrix, and `nox -s tests` runs the tests. `nox -l` lists the rest."""

from pathlib import Path

import nox

nox.options.sessions = ["lint", "tests"]
nox.options.default_venv_backend = "uv|virtualenv"
nox.options.reuse_venv = "yes"


def install(session: nox.Session, *groups: str) -> None:
    """Only when what is asked for has changed, so that a second run needs no network."""
    wanted = Path("pyproject.toml").read_text() + str(Path.cwd())
    stamp = Path(session.virtualenv.location, "installed")
    if not stamp.exists() or stamp.read_text() != wanted:
        session.install("-e", ".", *nox.project.dependency_groups(nox.project.load_toml("pyproject.toml"), *groups))
        stamp.write_text(wanted)


@nox.session
def probe(session: nox.Session) -> None:
    """Measure the frameworks and print the matrix. Arguments go to `baseprobe run`."""
    install(session)
    session.run("baseprobe", "run", *session.posargs)


@nox.session
def tests(session: nox.Session) -> None:
    """Run the tests. Arguments go to pytest: -m 'not frameworks' leaves out those that install real frameworks."""
    install(session, "tests")
    session.run("pytest", "-n", "auto", "--maxprocesses", "4", "--dist", "loadfile", *session.posargs)


@nox.session
def lint(session: nox.Session) -> None:
    """Check style everywhere, and types in the source."""
    install(session, "lint")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    # Pyright can't follow an editable install that gives folders another name.
    package = Path(session.create_tmp(), "baseprobe").absolute()
    package.mkdir(exist_ok=True)
    for name in ("harness", "origin", "reports"):
        (package / name).unlink(missing_ok=True)
        (package / name).symlink_to(Path(name).absolute())
    session.run("pyright", env={"PYTHONPATH": str(package.parent)})


@nox.session(name="probe-types")
def probe_types(session: nox.Session) -> None:
    """Type-check each Python probe against its own environment."""
    install(session, "lint")
    session.run("python", "-m", "upkeep.probe_types", *session.posargs)


@nox.session
def agree(session: nox.Session) -> None:
    """Measure, and fail unless every cell is as published."""
    install(session)
    session.run("baseprobe", "run", "--out", "build/probe", *session.posargs)
    session.run("baseprobe", "diff", "published", "build/probe/results.json")


@nox.session
def publish(session: nox.Session) -> None:
    """Rewrite the published results and the README's table from a cold run. Arguments name frameworks."""
    install(session)
    session.run("python", "-m", "upkeep.publish", *session.posargs)


@nox.session
def latest(session: nox.Session) -> None:
    """Pin the latest releases, publish what they do, and describe the changes in build/latest.md."""
    install(session)
    session.run("python", "-m", "upkeep.latest", *session.posargs)


@nox.session
def site(session: nox.Session) -> None:
    """Render the published results into build/published/site."""
    install(session)
    session.run("baseprobe", "report", "published", "--out", "build/published")


@nox.session
def dist(session: nox.Session) -> None:
    """Build the sdist and the wheel into dist/. An argument is the tag, which must name their version."""
    version = nox.project.load_toml("pyproject.toml")["project"]["version"]
    if session.posargs not in ([], [f"v{version}"]):
        session.error(f"The tag is {session.posargs[0]}, but pyproject.toml says {version}.")
    session.install("uv")
    session.run("uv", "build", "--clear")


@nox.session
def bench(session: nox.Session) -> None:
    """Measure speed and memory. Arguments name the parts to run."""
    install(session)
    session.run("python", "-m", "bench", *session.posargs)
