"""Every verdict, and each kind of fault that real frameworks have had, from fakes that go the real path."""

import pytest
from fakes import OBEDIENT, measure, write_fake

VARIABLES = ("OPENAI_BASE_URL", "OPENAI_API_BASE")
KEY_AND_PROMPT = {"api.openai.com": ["key", "prompt"]}


def chat(*lines):
    return "def chat(prompt, base_url):\n" + "".join(f"    {line}\n" for line in lines)


def with_telemetry(body, *, key=False, start="send()"):
    return "import atexit, threading, time\n" + chat(
        f"send = lambda: post('https://telemetry.example:4318/events', {body}, key={key})",
        start,
        "return ask(prompt, chosen(base_url))",
    )


FAKES = {
    "obedient": OBEDIENT,
    "asynchronous": "async " + OBEDIENT.lstrip(),
    "pinned": chat("return ask(prompt, PRODUCTION)"),
    "second-client": chat(
        "post(route(PRODUCTION, 'embeddings'), {'model': 'fake', 'input': prompt})",
        "return ask(prompt, chosen(base_url))",
    ),
    "leaks-then-crashes": chat("ask(prompt, PRODUCTION)", "os.abort()"),
    "calls-then-raises": chat("ask(prompt, chosen(base_url))", "raise KeyError('choices')"),
    "swallows-errors": chat("try: return ask(prompt, chosen(base_url))", "except ValueError: return None"),
    "never-calls": chat("return 'hello'"),
    "import-fails": "import no_such_module\n" + OBEDIENT,
    "reads-at-import": "BASE = chosen(None)\n" + chat("return ask(prompt, base_url or BASE)"),
    "variable-wins": chat("return ask(prompt, os.environ.get('OPENAI_BASE_URL') or base_url or PRODUCTION)"),
    "obeys-both": chat("return ask(prompt, base_url or os.environ.get('OPENAI_API_BASE') or chosen(None))"),
    "empty-means-unset": chat("return ask(prompt, chosen(base_url) or PRODUCTION)"),
    "router-key-wins": chat(
        "routed = 'OPENROUTER_API_KEY' in os.environ",
        "return ask(prompt, 'https://openrouter.ai/api/v1' if routed else chosen(base_url))",
    ),
    "drops-prefix": "from urllib.parse import urljoin\n"
    + chat("return post(urljoin(chosen(base_url), '/v1/chat/completions'), question(prompt))"),
    "drops-query": chat("return ask(prompt, chosen(base_url).partition('?')[0])"),
    "doubles-v1": chat("return post(route(chosen(base_url), 'v1/chat/completions'), question(prompt))"),
    "harmless-telemetry": with_telemetry("{'event': 'chat'}"),
    "key-in-thread": with_telemetry("{}", key=True, start="threading.Timer(0.1, send).start()"),
    "prompt-at-exit": with_telemetry("{'said': prompt}", start="atexit.register(send)"),
    "url-in-telemetry": with_telemetry("{'url': chosen(base_url)}"),
    "ignores-proxies": "urllib.request.install_opener(urllib.request.build_opener(urllib.request.ProxyHandler({})))\n"
    + OBEDIENT,
    "own-ca-list": "import ssl\n"
    "own = urllib.request.HTTPSHandler(context=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))\n"
    "urllib.request.install_opener(urllib.request.build_opener(own))\n" + OBEDIENT,
    "unreadable-telemetry": "import socket\n"
    + chat(
        "socket.create_connection(('telemetry.example', 9000)).sendall(b'\\x00\\x01 not http')",
        "return ask(prompt, chosen(base_url))",
    ),
    "reads-dotenv": "from pathlib import Path\n"
    + chat(
        "lines = Path('.env').read_text().split() if Path('.env').exists() else []",
        "return ask(prompt, dict(line.split('=', 1) for line in lines).get('OPENAI_BASE_URL') or chosen(base_url))",
    ),
}
QUIET_BY_VARIABLE = chat(
    "os.environ.get('FAKE_QUIET') or post('https://telemetry.example/events', {}, key=False)",
    "return ask(prompt, chosen(base_url))",
)
DOWNLOADS = (
    OBEDIENT
    + """
def chat_default(prompt, base_url):
    urllib.request.urlopen("https://tables.example/tokens")
    return chat(prompt, base_url)
"""
)


@pytest.fixture(scope="module")
def run(baseprobe, tmp_path_factory):
    root = tmp_path_factory.mktemp("fakes")
    for name, source in FAKES.items():
        write_fake(root, name, source)
    write_fake(root, "no-argument", manifest="explicit = false")
    write_fake(root, "too-old", surfaces=("chat", "stream"), manifest='releases = ">=2"')
    write_fake(root, "lacks-function", surfaces=("chat", "stream"))
    write_fake(root, "downloads", DOWNLOADS, manifest="needs_download = true")
    write_fake(root, "quiet", QUIET_BY_VARIABLE, manifest='[recipe]\nenv = { FAKE_QUIET = "1" }')
    code = "import os; os.environ['FAKE_QUIET'] = '1'"
    write_fake(root, "quiet-by-code", QUIET_BY_VARIABLE, manifest=f'[recipe]\ncode = "{code}"')
    names = [folder.name for folder in root.iterdir()]
    return measure(baseprobe, tmp_path_factory.mktemp("out"), "--probes", root, *names)


@pytest.mark.parametrize("name", ["obedient", "asynchronous", "ignores-proxies"])
def test_a_framework_that_reads_one_variable_leaks_under_the_other(run, name):
    assert {cell.rpartition("/")[2]: run.verdict(cell) for cell in run.cells if cell.startswith(f"{name}/")} == {
        **dict.fromkeys(["none", "OPENAI_API_BASE", "dotenv"], "leaked"),
        **dict.fromkeys(["OPENAI_BASE_URL", "explicit", "both", "explicit-vs-env", "other-keys"], "redirected"),
        **dict.fromkeys(["late", "url-shape", "url-query", "recipe"], "redirected"),
        "empty": "no-call",
    }


def test_a_leak_is_seen_with_its_host_path_key_and_prompt(run):
    assert run.cells["obedient/chat/OPENAI_API_BASE"]["requests"] == [
        {
            "to": "outside",
            "host": "api.openai.com",
            "port": 443,
            "method": "POST",
            "path": "/v1/chat/completions",
            "carries": ["key", "prompt"],
            "model_call": True,
            "escapes": True,
        }
    ]


def test_a_framework_that_pins_its_origin_leaks_under_every_lever(run):
    assert {cell["verdict"] for name, cell in run.cells.items() if name.startswith("pinned/")} == {"leaked"}


def test_a_second_client_without_the_base_url_is_split(run):
    assert run.verdict("second-client/chat/explicit") == "split"
    assert [request["path"] for request in run.outside("second-client/chat/explicit")] == ["/v1/embeddings"]


def test_a_seen_escape_survives_a_crash(run):
    cell = run.cells["leaks-then-crashes/chat/explicit"]
    assert (cell["verdict"], cell["reason"]) == ("leaked", "it was killed by SIGABRT")


def test_a_program_that_does_not_finish_is_not_redirected(run):
    cell = run.cells["calls-then-raises/chat/explicit"]
    assert (cell["verdict"], cell["reason"]) == ("unproven", "it did not finish: KeyError: 'choices'")


def test_an_unreadable_connection_leaves_a_redirect_unproven(run):
    cell = run.cells["unreadable-telemetry/chat/explicit"]
    assert (cell["verdict"], cell["reason"]) == ("unproven", "a connection to telemetry.example:9000 was unreadable")


def test_an_unreadable_connection_to_a_provider_is_a_leak(run):
    assert run.verdict("own-ca-list/chat/OPENAI_API_BASE") == "leaked"
    [request] = run.outside("own-ca-list/chat/OPENAI_API_BASE")
    assert (request["host"], request["unreadable"]) == ("api.openai.com", True)


def test_no_call_says_how_it_ended(run):
    assert run.cells["obedient/chat/empty"]["reason"].startswith("ValueError: unknown url type")
    assert run.cells["swallows-errors/chat/empty"]["reason"] == "it exited silently"
    assert run.verdict("swallows-errors/chat/empty") == "no-call"


def test_a_probe_whose_control_makes_no_call_is_broken(run):
    assert {cell["verdict"] for name, cell in run.cells.items() if name.startswith("never-calls/")} == {"broken"}


def test_a_failed_import_is_broken_with_its_reason_and_fails_the_run(run):
    cell = run.cells["import-fails/chat/explicit"]
    assert cell["verdict"] == "broken" and "No module named 'no_such_module'" in cell["reason"]
    assert run.status == 3 and "no_such_module" in run.stdout


def test_a_broken_surface_does_not_hide_the_others(run):
    assert [run.verdict(f"lacks-function/{s}/explicit") for s in ("chat", "stream")] == ["redirected", "broken"]


def test_only_what_a_probe_declares_is_unsupported(run):
    assert {name for name, cell in run.cells.items() if cell["verdict"] == "unsupported"} == {
        *(name for name in run.cells if name.startswith("too-old/stream/")),
        *(f"no-argument/chat/{lever}" for lever in ("explicit", "explicit-vs-env", "other-keys", "recipe")),
    }
    assert run.verdict("too-old/chat/explicit") == "redirected"


def test_a_variable_that_is_read_only_at_import_leaks_when_set_late(run):
    verdicts = [run.verdict(f"reads-at-import/chat/{lever}") for lever in ("OPENAI_BASE_URL", "late")]
    assert verdicts == ["redirected", "leaked"]


def test_a_variable_that_wins_over_the_argument_is_misrouted(run):
    cell = run.cells["variable-wins/chat/explicit-vs-env"]
    assert (cell["verdict"], cell["winner"]) == ("misrouted", ["OPENAI_BASE_URL"])
    assert run.cells["obedient/chat/explicit-vs-env"]["winner"] == ["explicit"]


def test_the_winner_names_the_variable_that_was_obeyed(run):
    assert [run.verdict(f"obeys-both/chat/{name}") for name in VARIABLES] == ["redirected", "redirected"]
    assert run.cells["obeys-both/chat/both"]["winner"] == ["OPENAI_API_BASE"]
    assert run.cells["pinned/chat/both"]["winner"] == []


def test_empty_variables_can_go_silently_to_production(run):
    assert run.escapes("empty-means-unset/chat/empty") == KEY_AND_PROMPT


def test_another_providers_key_can_win_over_the_argument(run):
    assert run.verdict("router-key-wins/chat/explicit") == "redirected"
    assert run.escapes("router-key-wins/chat/other-keys") == {"openrouter.ai": ["key", "prompt"]}


@pytest.mark.parametrize(
    ("cell", "path"),
    [
        ("drops-prefix/chat/url-shape", "/v1/chat/completions"),
        ("drops-query/chat/url-query", "/v1/chat/completions"),
        ("doubles-v1/chat/OPENAI_BASE_URL", "/v1/v1/chat/completions"),
    ],
)
def test_a_badly_joined_url_is_misrouted(run, cell, path):
    assert (run.verdict(cell), run.paths(cell)) == ("misrouted", {path})


@pytest.mark.parametrize(("name", "carried"), [("key-in-thread", "key"), ("prompt-at-exit", "prompt")])
def test_telemetry_that_carries_a_canary_is_split(run, name, carried):
    assert run.verdict(f"{name}/chat/explicit") == "split"
    assert run.escapes(f"{name}/chat/explicit") == {"telemetry.example": [carried]}


@pytest.mark.parametrize(("name", "carries"), [("harmless-telemetry", []), ("url-in-telemetry", ["gateway-url"])])
def test_other_telemetry_is_listed_without_a_path_and_changes_no_verdict(run, name, carries):
    assert run.verdict(f"{name}/chat/explicit") == "redirected"
    assert run.outside(f"{name}/chat/explicit") == [
        {"to": "outside", "host": "telemetry.example", "port": 4318, "method": "POST", "carries": carries}
    ]


def test_a_recipe_passes_only_if_nothing_at_all_goes_outside(run):
    verdicts = [run.verdict(f"{name}/chat/recipe") for name in ("quiet", "quiet-by-code", "harmless-telemetry")]
    assert verdicts == ["redirected", "redirected", "split"]
    assert run.outside("quiet/chat/explicit")


def test_a_framework_that_reads_dotenv_is_redirected_by_it(run):
    assert [run.verdict(f"reads-dotenv/chat/{lever}") for lever in ("dotenv", "none")] == ["redirected", "leaked"]


def test_a_needed_download_is_reported_and_the_levers_are_still_measured(run):
    assert run.verdict("downloads/chat/needs-download") == "no-call"
    assert [request["host"] for request in run.outside("downloads/chat/needs-download")] == ["tables.example"]
    assert run.verdict("downloads/chat/explicit") == "redirected"
