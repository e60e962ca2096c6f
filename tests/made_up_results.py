"""Results of frameworks that don't exist, for testing the reports."""

import subprocess
import sys

from baseprobe.reports import store
from baseprobe.reports.results import Cell, Framework, Note, ProbeInfo, Recipe, Replay, Request, Results, Surface

GATEWAY = "http://gateway.baseprobe.test:9979/v1"
HOSTILE = "<img src=x onerror=alert(1)> a|b `c` [d](//e.test) **f** \x1b[2J\x9b\u202e\n# g @h &lt; \\"
USUAL = {
    "none": "leaked",
    "OPENAI_BASE_URL": "redirected",
    "OPENAI_API_BASE": "leaked",
    "explicit": "redirected",
    "both": "redirected",
    "empty": "no-call",
    "dotenv": "leaked",
    "url-query": "misrouted",
    "recipe": "redirected",
}


def call(to="gateway", host=None, path="/v1/chat/completions", carries=("key", "prompt")):
    outside = to == "outside"
    return Request(
        to=to,
        host=host or ("api.openai.com" if outside else "gateway.baseprobe.test"),
        port=443 if outside else 9979,
        method="POST",
        path=path,
        carries=carries,
        model_call=True,
        escapes=outside,
    )


def beacon(host="telemetry.acme.test", carries=(), escapes=False):
    return Request(to="outside", host=host, port=443, method="POST", carries=carries, escapes=escapes)


def cell(cell_id, verdict, **fields):
    requests = {
        "leaked": (call("outside"),),
        "split": (call(), beacon(carries=("key",), escapes=True)),
        "misrouted": (call(path="/v1?tenant=a/chat/completions"),),
        "redirected": (call(),),
        "unproven": (call(),),
    }.get(verdict, ())
    reason = {"broken": "it timed out", "no-call": "it exited silently", "unproven": "it did not finish"}.get(verdict)
    lever = cell_id.split("/")[2]
    settings = {"none": {}, "explicit": {"explicit": GATEWAY}}.get(lever, {"OPENAI_BASE_URL": GATEWAY})
    usual = {"fence": "namespace", "requests": requests, "reason": reason, "settings": settings}
    return Cell(id=cell_id, verdict=verdict, **usual | fields)


def replay(replay_id, request="exact", result="stable", differences=(), reason=None):
    return Replay(id=replay_id, request=request, result=result, differences=differences, reason=reason)


def framework(name, surfaces=("chat", "embeddings"), version="1.0.0", language="python", packages=None):
    probe = ProbeInfo(
        title=name.title(),
        language=language,
        package=f"{name}-core",
        surfaces={surface: Surface(uses=f"{name.title()}Client", explicit="base_url=") for surface in surfaces},
        recipe=Recipe(levers=("OPENAI_BASE_URL",), env={"ACME_TELEMETRY": "off now"}),
        notes=(Note(cells=("embeddings/OPENAI_BASE_URL",), text="The embedder builds a second client."),),
        source="def chat(prompt, base_url):\n    return Client(base_url=base_url).ask(prompt)\n",
    )
    return Framework(version=version, runtime="python 3.12", packages=packages or {"openai": "3.0.0"}, probe=probe)


def results(*entries, **frameworks):
    names = {entry.id.split("/")[0] for entry in entries}
    whole = Results(
        schema=1,
        frameworks={name: framework(name) for name in names} | frameworks,
        cells=tuple(entry for entry in entries if isinstance(entry, Cell)),
        replays=tuple(entry for entry in entries if isinstance(entry, Replay)),
    )
    return store.merge([whole])


def measured(name, changes=None, surfaces=("chat", "embeddings"), **info):
    """A framework that behaves as usual, but for the `surface/lever` verdicts given."""
    verdicts = {f"{surface}/{lever}": verdict for surface in surfaces for lever, verdict in USUAL.items()}
    cells = [cell(f"{name}/{place}", verdict) for place, verdict in (verdicts | (changes or {})).items()]
    replays = [replay(f"{name}/{surface}") for surface in surfaces]
    return results(*cells, *replays, **{name: framework(name, surfaces, **info)})


def matrix():
    traced = {f"chat/{lever}": "split" for lever, verdict in USUAL.items() if verdict == "redirected"}
    return store.merge(
        [
            measured("acme"),
            measured("bolt", {"embeddings/OPENAI_BASE_URL": "leaked"}, ("chat", "stream", "embeddings")),
            measured("cog", traced, language="node"),
            measured("dart", {"chat/explicit": "broken", "chat/both": "unproven", "chat/empty": "unsupported"}),
        ]
    )


def hostile():
    """Markup, pipes and terminal escapes in every place where a framework or a user supplies the text."""
    name = HOSTILE.replace("/", "")
    probe = ProbeInfo(
        title=HOSTILE,
        language="python",
        package=HOSTILE,
        surfaces={"chat": Surface(uses=HOSTILE, explicit=HOSTILE)},
        recipe=Recipe(env={HOSTILE: HOSTILE}, code=HOSTILE),
        notes=(Note(cells=("*",), text=HOSTILE),),
        source=HOSTILE,
    )
    requests = (call("outside", HOSTILE, HOSTILE), beacon(HOSTILE))
    return results(
        cell(f"{name}/chat/OPENAI_API_BASE", "leaked", requests=requests, settings={HOSTILE: HOSTILE}, fence=HOSTILE),
        cell(f"{name}/chat/explicit", "broken", reason=HOSTILE),
        cell(f"{name}/chat/recipe", "redirected", winner=(HOSTILE,)),
        cell(f"{name}/{name}/{name}", "misrouted", reason=HOSTILE),
        replay(f"{name}/chat", "diverged", "differs", (HOSTILE,)),
        **{name: Framework(version=HOSTILE, runtime=HOSTILE, packages={HOSTILE: HOSTILE}, probe=probe)},
    )


def saved(path, content):
    store.write_atomically(path, store.encode(content))
    return path


def baseprobe(*arguments):
    command = [sys.executable, "-m", "baseprobe.harness", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)
