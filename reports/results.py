"""The results model: what results.json holds."""

from typing import Literal

from msgspec import Struct

SCHEMA = 1

Verdict = Literal["unsupported", "split", "leaked", "misrouted", "redirected", "unproven", "no-call", "broken"]
Canary = Literal["gateway-url", "key", "prompt"]
RequestGrade = Literal["exact", "headers-differ", "equivalent", "diverged"]
ResultGrade = Literal["stable", "differs"]

SURFACES = ("chat", "stream", "tools", "structured", "embeddings", "agent", "azure", "anthropic")
CONTROL = "none"


class Request(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """One kind of traffic that a cell sent."""

    to: Literal["gateway", "outside"]
    host: str
    port: int
    method: str
    """An HTTP method; or TCP, TLS, UDP, DNS or UNIX for traffic that was not HTTP."""
    path: str | None = None
    """With its query, at a gateway. Harmless outside traffic keeps none."""
    carries: tuple[Canary, ...]
    model_call: bool = False
    escapes: bool = False
    unreadable: bool = False


class Cell(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """One framework, surface and lever, and what was seen."""

    id: str
    verdict: Verdict
    fence: str
    reason: str | None = None
    winner: tuple[str, ...] | None = None
    settings: dict[str, str] = {}
    """What the lever set: variables by name, and the argument as `explicit`."""
    requests: tuple[Request, ...]

    @property
    def framework(self) -> str:
        return self.id.split("/")[0]

    @property
    def surface(self) -> str:
        return self.id.split("/")[1]

    @property
    def lever(self) -> str:
        return self.id.split("/")[2]


class Replay(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """How one framework/surface replays. One that could not be measured has a reason and no grades."""

    id: str
    request: RequestGrade | None = None
    result: ResultGrade | None = None
    differences: tuple[str, ...]
    reason: str | None = None


class Surface(Struct, frozen=True, omit_defaults=True, kw_only=True):
    uses: str
    """The class or function that the probe calls."""
    explicit: str | None = None
    """The documented argument, in words, where there is one."""


class Recipe(Struct, frozen=True, omit_defaults=True, kw_only=True, forbid_unknown_fields=True):
    """What a probe declares for sending nothing outside. The `recipe` cells say whether it works."""

    levers: tuple[str, ...] = ()
    """The variables to point at the gateway. A surface that has none of them uses its argument."""
    env: dict[str, str] = {}
    code: str | None = None
    """Statements to run after the import, for a setting that has no variable."""


class Note(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A cause, found in the framework's source. Shown, and never judged."""

    cells: tuple[str, ...]
    """Globs on `surface/lever`. A replay is `surface/replay`."""
    text: str


class ProbeInfo(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """What a reader needs to check a row."""

    title: str
    language: Literal["python", "node"]
    package: str | None = None
    surfaces: dict[str, Surface]
    recipe: Recipe | None = None
    notes: tuple[Note, ...] = ()
    source: str


class Framework(Struct, frozen=True, omit_defaults=True, kw_only=True):
    version: str
    runtime: str
    packages: dict[str, str]
    probe: ProbeInfo | None = None
    """Absent for a user's own program."""


class Shard(Struct, frozen=True, kw_only=True):
    """Marks a part of a run. The parts of one run share a `plan`: a digest of all that it selected."""

    index: int
    count: int
    plan: str


class Results(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """Frameworks are sorted by name, and cells and replays by id."""

    schema: int
    shard: Shard | None = None
    frameworks: dict[str, Framework]
    cells: tuple[Cell, ...]
    replays: tuple[Replay, ...]
