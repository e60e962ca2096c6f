"""How `check` knows a user's prompts and keys, and what it keeps of them."""

import gzip
import json
import os
from contextlib import closing
from urllib.parse import quote_plus

import pytest
import zstandard
from baseprobe.harness.checking import spool, watch
from baseprobe.harness.checking.contents import contents, credentials
from baseprobe.harness.checking.prompts import Prompts, skeleton
from baseprobe.harness.checking.recipes import matching
from baseprobe.harness.checking.secrets import MAX_KEYS, Secrets
from baseprobe.harness.gateways import Gateway
from baseprobe.origin.authority import Authority
from baseprobe.origin.decoy import Decoy, answer_anything
from baseprobe.origin.messages import Request, Traffic
from baseprobe.reports import results
from hypothesis import assume, given, settings
from hypothesis import strategies as st

TEXT = "What is the capital of Peru?"
QUOTINGS = [
    json.dumps,
    lambda text: json.dumps(text, ensure_ascii=False),
    lambda text: json.dumps(json.dumps([text])),
    lambda text: json.dumps(text).replace("<", "\\u003c").replace("/", "\\/"),
    lambda text: json.dumps(repr(text)),
    lambda text: repr(text.encode()),
    quote_plus,
]


def call(body, headers=(), host="llm.example", target="/v1/chat/completions"):
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    return Request("POST", "https", host, 443, target, tuple(headers), data)


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(st.text("abntux09 \n\t\\\"'+/<%éß語🩺", min_size=16, max_size=120), st.sampled_from(QUOTINGS))
def test_a_prompt_is_found_however_it_is_quoted(text, quoted):
    with closing(Secrets([])) as secrets:
        assume(secrets.prompts.add(text))
        assert secrets.carried(Traffic("TCP", "", 0, f"<{quoted(text)}>".encode()), {}) == ({"prompt"}, True)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.text("ab", min_size=16, max_size=70), max_size=5), st.text("ab", max_size=90), st.data())
def test_prompts_are_found_exactly_where_a_plain_search_finds_them(texts, other, data):
    sent = other + data.draw(st.sampled_from([*texts, ""]))[: data.draw(st.integers(0, 70))] + other[:3]
    with closing(Prompts()) as prompts:
        for text in texts:
            prompts.add(text)
        starts = {span.start for span in prompts.spans(skeleton(sent.encode()))}
    assert starts == {start for start in range(len(sent)) for text in texts if sent.startswith(text[:64], start)}


def test_sixteen_characters_make_a_prompt():
    with closing(Prompts()) as prompts:
        assert [prompts.add(text) for text in ("n" * 15, "n" * 16, " " * 99)] == [False, True, False]
        assert prompts.are_in(b"\x0a\x5c" + b"n" * 16)


@pytest.mark.parametrize(
    "body",
    [
        {"messages": [{"role": "user", "name": "not a prompt", "content": [{"type": "text", "text": TEXT}]}]},
        {"input": [{"type": "function_call_output", "output": TEXT}], "tools": [{"text": "not a prompt"}]},
        {"instructions": TEXT, "metadata": {"query": "not a prompt"}},
        {"input": [TEXT, [1, 2, 3]]},
        {"system": TEXT},
        {"contents": [{"parts": [{"text": TEXT}]}]},
        {"prompt": TEXT},
        f'--x\r\nContent-Disposition: form-data; name="prompt"\r\n\r\n{TEXT}\r\n--x--'.encode(),
    ],
)
def test_message_text_is_read_in_every_providers_shape(body):
    assert contents(call(body)).texts == [TEXT]


def test_a_compressed_call_is_read_or_is_unreadable():
    body = json.dumps({"model": "m", "input": TEXT}).encode()
    for coding, data in {"gzip": gzip.compress(body), "zstd": zstandard.compress(body)}.items():
        held = contents(call(data, [("Content-Encoding", coding)]))
        assert (held.model, held.texts) == ("m", [TEXT])
    assert contents(call(b"\x8b\x03", [("Content-Encoding", "br")])) is None


def test_credentials_are_not_cookies_or_counters():
    headers = [("Authorization", "Bearer a"), ("x-api-key", "b"), ("Cookie", "no"), ("Idempotency-Key", "no")]
    assert credentials(call({}, headers, target="/v1/responses?key=c&user=no")) == ["a", "b", "c"]


def test_the_spool_holds_nothing_in_the_clear():
    records = [TEXT.encode() * count for count in (1, 0, 9999)]
    with closing(spool.Spool()) as kept:
        for record in records:
            kept.add(record)
        assert list(kept) == records
        assert os.fstat(kept._file.fileno()).st_nlink == 0
        assert b"Peru" not in kept._file.read()


@pytest.fixture
def watched():
    decoy = Decoy(Authority(), answer_anything, print)
    with closing(Secrets([])) as secrets:
        watching = watch.Watch(decoy, [Gateway("https", "llm.example", 443)], secrets)
        with closing(watching):
            yield decoy, watching


def test_one_prompt_among_many_is_found(watched):
    decoy, watching = watched
    decoy.observe(call({"input": f"{TEXT} 1234."}, host="early.example", target="/"))
    decoy.observe(call({"input": f"{TEXT} 9999."}, host="near.example", target="/"))
    for number in range(2000):
        decoy.observe(call({"input": f"{TEXT} {number}."}))
    carried = {request.host: request.carries for request in watching.search().requests}
    assert carried == {"early.example": ("prompt",), "near.example": (), "llm.example": ("prompt",)}


def test_results_keep_a_bounded_number_of_paths_and_still_see_an_escape(watched, monkeypatch):
    decoy, watching = watched
    monkeypatch.setattr(watch, "MAX_PATHS", 10)
    for number in range(50):
        decoy.observe(call({}, target=f"/{number}/responses"))
    decoy.observe(call({}, host="api.openai.com"))
    requests = watching.search().requests
    assert (len(requests), [request.host for request in requests if request.escapes]) == (12, ["api.openai.com"])


def test_traffic_that_can_not_be_kept_leaves_no_verdict(watched, monkeypatch):
    decoy, _ = watched
    monkeypatch.setattr(spool, "MAX_BYTES", 1000)
    decoy.observe(call(b"x" * 1000, host="stats.example", target="/"))
    assert "more than could be kept" in decoy.exceeded


def test_too_many_keys_leave_no_verdict(watched):
    decoy, _ = watched
    for number in range(MAX_KEYS + 1):
        assert not decoy.exceeded
        decoy.observe(call({}, [("api-key", f"tenant-key-{number}")]))
    assert "keys" in decoy.exceeded


def test_a_recipe_is_offered_for_the_same_traffic_and_only_if_it_was_seen_to_work():
    def sent(to, path, **flags):
        return results.Request(to=to, host="h", port=443, method="POST", path=path, carries=("key",), **flags)

    served = sent("gateway", "/v1/responses", model_call=True)
    leak, trace = sent("outside", "/v1/responses", model_call=True, escapes=True), sent("outside", "/t", escapes=True)
    probe = results.ProbeInfo(
        title="t", language="python", surfaces={}, source="", recipe=results.Recipe(env={"TRACING": "off"})
    )
    rows = {
        "stops": ([leak, trace], [served]),
        "goes-on": ([leak, trace], [served, trace]),
        "quiet": ([leak], [served]),
    }
    cells = [
        results.Cell(id=f"{name}/chat/{lever}", verdict=verdict, fence="namespace", requests=tuple(requests))
        for name, (default, sealed) in rows.items()
        for lever, verdict, requests in [
            ("none", "leaked", default),
            ("recipe", "split" if trace in sealed else "redirected", sealed),
        ]
    ]
    frameworks = dict.fromkeys(rows, results.Framework(version="1", runtime="", packages={}, probe=probe))
    published = results.Results(schema=1, frameworks=frameworks, cells=tuple(cells), replays=())
    assert [(row.name, recipe.shell) for row, recipe in matching([leak, trace], published)] == [
        ("stops", "export TRACING=off")
    ]
    assert matching([leak], published) == []
