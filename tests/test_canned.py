"""The canned origin as a function: routing, the rules for tools, and bad input."""

import gzip
import json
import struct
import subprocess
import sys
import zlib

import pytest
from baseprobe.origin.canned import answer
from baseprobe.origin.canned.turns import TEXT
from baseprobe.origin.messages import Request
from baseprobe.origin.providers import is_model_call
from hypothesis import given, settings
from hypothesis import strategies as st

CANARY = "canary-7f3a"
USER = {"role": "user", "content": CANARY}
SCHEMA = {"type": "object", "properties": {"a": {"type": "array", "items": {"type": "integer", "minimum": 2}}}}
FUNCTION = {"name": "f", "description": CANARY, "parameters": SCHEMA}
CALLS = {
    "/chat/completions": {"model": "m", "messages": [USER], "tools": [{"function": FUNCTION}], "n": 1},
    "/completions": {"model": "m", "prompt": CANARY},
    "/responses": {"input": [USER], "instructions": CANARY, "tools": [{"type": "function", **FUNCTION}]},
    "/embeddings": {"input": [CANARY], "dimensions": 4},
    "/v1/messages": {"messages": [USER], "tools": [{"name": "f", "input_schema": SCHEMA}]},
    "/models/g:generateContent": {"contents": [{"parts": [{"text": CANARY}]}]},
    "/models/g:streamGenerateContent": {"contents": [{"parts": [{"text": CANARY}]}]},
    "/models/g:embedContent": {"content": CANARY, "outputDimensionality": 4},
    "/models/g:batchEmbedContents": {"requests": [{"content": CANARY, "outputDimensionality": 4}]},
    "/api/chat": {"model": "m", "messages": [USER], "format": SCHEMA},
    "/api/generate": {"model": "m", "prompt": CANARY},
    "/api/embed": {"model": "m", "input": CANARY, "dimensions": 4},
    "/model/b/converse": {"messages": [USER]},
    "/model/b/converse-stream": {"messages": [USER]},
}
each_route = pytest.mark.parametrize("route", CALLS)


def post(target, body, *headers):
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    return answer(Request("POST", "https", "example.test", 443, target, (("Authorization", CANARY), *headers), data))


def read(response):
    return json.loads(b"".join(response.chunks))


def say(messages, tools=(), **options):
    tools = [{"type": "function", "function": {"name": name}} for name in tools]
    return read(post("/chat/completions", {"messages": messages, "tools": tools, **options}))["choices"][0]["message"]


def as_tool_message(call):
    return [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "content": "Sunny"}]


def with_a_nudge(call):
    return [*as_tool_message(call), {"role": "user", "content": "Now analyse the result."}]


def as_plain_text(call):
    return [{"role": "assistant", "content": f"Calling tools: {call}"}, {"role": "user", "content": "Observation: ok"}]


def agent_loop(tools, retell, last=None, **options):
    """The tools called until the answer is text or the tool named `last`."""
    messages, called = [USER], []
    while len(called) < 5 and last not in called and (calls := say(messages, tools, **options).get("tool_calls")):
        called.append(calls[0]["function"]["name"])
        messages += retell(calls[0])
    return called


@each_route
@pytest.mark.parametrize("shape", ["{}", "/team/a/v1/v1{}/", "//openai/deployments/d{}?api-version=1", "/v1?t=a{}"])
def test_a_model_call_is_answered_wherever_its_route_ends_up(route, shape):
    target = shape.format(route)
    assert is_model_call("POST", route)
    assert post(target, CALLS[route]) == post(route, CALLS[route])
    assert post(target, CALLS[route]).status == 200


@each_route
@pytest.mark.parametrize("stream", [False, True])
def test_no_answer_repeats_the_prompt_or_the_key(route, stream):
    assert CANARY.encode() not in b"".join(post(route, CALLS[route] | {"stream": stream}).chunks)


def test_another_interpreter_gives_the_same_bytes_without_loading_aiohttp():
    program = """
import json, sys
from baseprobe.origin.canned import answer
from baseprobe.origin.messages import Request
for route, body in json.load(sys.stdin).items():
    print(answer(Request("POST", "http", "other", 80, route, (), json.dumps(body).encode())))
assert "aiohttp" not in sys.modules
"""
    printed = subprocess.check_output([sys.executable, "-c", program], input=json.dumps(CALLS), text=True)
    assert printed.splitlines() == [repr(post(route, body)) for route, body in CALLS.items()]


@pytest.mark.parametrize("retell", [as_tool_message, with_a_nudge, as_plain_text])
def test_an_agent_loop_ends_after_one_call_of_the_users_tool(retell):
    assert agent_loop(["weather", "clock"], retell) == ["weather"]
    for finish in ("final_answer", "final_result_Reply", "generate_response"):
        for choice in ("auto", "required"):
            assert agent_loop([finish, "weather"], retell, finish, tool_choice=choice) == ["weather", finish]
            assert agent_loop([finish], retell, finish, tool_choice=choice) == [finish]
    assert agent_loop(["weather", "Reply"], retell, "Reply", tool_choice="required") == ["weather", "Reply"]


def test_a_new_question_calls_the_tool_again_with_a_new_id():
    (first,) = say([USER], ["weather"])["tool_calls"]
    history = [USER, *as_tool_message(first), {"role": "assistant", "content": TEXT}, USER]
    assert say(history, ["weather"])["tool_calls"][0]["id"] != first["id"]


def test_the_choice_of_tool_is_obeyed():
    second = {"type": "function", "function": {"name": "b"}}
    allowed = {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": [second]}}
    assert say([USER], "ab", tool_choice="none")["content"] == TEXT
    for choice in (second, allowed):
        assert say([USER], "ab", tool_choice=choice)["tool_calls"][0]["function"]["name"] == "b"
    assert post("/chat/completions", CALLS["/chat/completions"] | {"tool_choice": second}).status == 400
    tools = [{"type": "function", "name": name} for name in "ab"]
    for choice in (tools[1], {"type": "allowed_tools", "mode": "required", "tools": tools[1:]}):
        assert (
            read(post("/responses", {"input": "", "tools": tools, "tool_choice": choice}))["output"][0]["name"] == "b"
        )


@pytest.mark.parametrize(
    ("prompt", "ending"),
    [
        ("Answer in a word.", TEXT),
        ('Reply in JSON, as {"answer": "..."}.', f'{{"answer":"{TEXT}"}}'),
        ("Use this format:\nThought: ...\nFinal Answer: ...", f"\nFinal Answer: {TEXT}"),
        ("End with <code>final_answer(x)</code>.", f'```py\nfinal_answer("{TEXT}")\n```'),
    ],
)
def test_a_format_that_only_the_prompt_spells_out_is_followed(prompt, ending):
    assert say([{"role": "user", "content": prompt}])["content"].endswith(ending)


def test_other_providers_answer_in_their_own_shapes():
    def asked(route, **changes):
        return read(post(route, CALLS[route] | changes))

    config = {"responseMimeType": "application/json", "responseSchema": {"type": "ARRAY", "minItems": "2"}}
    (candidate,) = asked("/models/g:generateContent", generationConfig=config)["candidates"]
    assert json.loads(candidate["content"]["parts"][0]["text"]) == ["canned", "canned"]
    assert post("/g:streamGenerateContent?alt=sse", {"contents": []}).chunks[0].startswith(b"data: {")
    assert json.loads(asked("/api/chat")["message"]["content"]) == {"a": [2]}
    (call,) = asked("/api/chat", tools=[{"function": FUNCTION}])["message"]["tool_calls"]
    assert call == {"function": {"name": "f", "arguments": {"a": [2]}}}
    assert asked("/api/generate", stream=False)["response"] == TEXT
    assert len(asked("/api/embed")["embeddings"][0]) == 4
    assert asked("/model/b/converse")["output"]["message"]["content"] == [{"text": TEXT}]


def test_bedrock_frames_carry_their_lengths_and_checksums():
    payloads = []
    for frame in post("/model/b/converse-stream", {}).chunks:
        length, headers, checksum = struct.unpack_from(">III", frame)
        assert (length, checksum) == (len(frame), zlib.crc32(frame[:8]))
        assert frame[-4:] == struct.pack(">I", zlib.crc32(frame[:-4]))
        payloads.append(json.loads(frame[12 + headers : -4]))
    assert payloads[1]["delta"] == {"text": TEXT}


@pytest.mark.parametrize(("encoding", "compress"), [("gzip", gzip.compress), ("Deflate", zlib.compress)])
def test_a_compressed_body_gets_the_same_answer(encoding, compress):
    body = json.dumps(CALLS["/responses"]).encode()
    assert post("/responses", compress(body), ("content-encoding", encoding)) == post("/responses", body)


@pytest.mark.parametrize(
    ("encoding", "body", "cause"),
    [("br", b"{}", "not supported"), ("gzip", b"{}", "not gzip"), ("gzip", gzip.compress(b"{}")[:-4], "cut short")],
    ids=["unknown", "mislabelled", "truncated"],
)
def test_a_body_that_cannot_be_inflated_is_refused_with_the_cause(encoding, body, cause):
    assert cause in read(post("/responses", body, ("Content-Encoding", encoding)))["error"]["message"]


def test_a_small_body_cannot_inflate_without_limit():
    body = gzip.compress(b'{"input": ""}' + b" " * (64 << 20), 1)
    assert "64 MiB" in read(post("/responses", body, ("Content-Encoding", "gzip")))["error"]["message"]


@each_route
@pytest.mark.parametrize(
    "body", [b"", b"{", b"[]", b'{"\xff": 1', b'{"a":' * 100_000], ids=["empty", "cut", "list", "bytes", "deep"]
)
def test_bad_json_is_a_400(route, body):
    assert post(route, body).status == 400


@pytest.mark.parametrize(
    ("route", "change"),
    [
        ("/chat/completions", {"n": 10**9}),
        ("/chat/completions", {"messages": "Hi"}),
        ("/completions", {"prompt": [""] * 1000, "n": 128}),
        ("/embeddings", {"dimensions": 10**9}),
        ("/embeddings", {"input": []}),
        ("/embeddings", {"input": [""] * 2049}),
        ("/embeddings", {"encoding_format": "int8"}),
        ("/responses", {"input": None}),
    ],
)
def test_a_wrong_or_outsized_field_is_a_400(route, change):
    assert post(route, CALLS[route] | change).status == 400


@pytest.mark.parametrize(
    ("method", "target"), [("POST", "/v1/traces"), ("GET", "/v1/responses"), ("GET", "/api/models/gpt2")]
)
def test_an_unknown_route_is_a_404(method, target):
    response = answer(Request(method, "http", "h", 80, target))
    assert (response.status, read(response)["error"]["code"]) == (404, "unknown_url")


SPELLED = """type function name parameters role content assistant tool tools tool_choice tool_calls stream
response_format json_schema schema format text input messages properties required items $ref # enum minimum nan"""
WORDS = st.sampled_from(SPELLED.split())
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | WORDS | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=6,
)


def damaged(data, value):
    """The value with one part, at any depth, replaced or added."""
    if isinstance(value, dict) and data.draw(st.integers(0, 5)):
        key = data.draw(st.sampled_from(list(value)) | WORDS)
        return value | {key: damaged(data, value.get(key))}
    if isinstance(value, list) and data.draw(st.integers(0, 5)):
        return [damaged(data, value[0])]
    return data.draw(ANY_JSON)


@settings(derandomize=True, deadline=None, max_examples=400)
@given(st.sampled_from(list(CALLS)), st.data())
def test_a_damaged_request_never_raises(route, data):
    assert post(route, damaged(data, CALLS[route])).status in (200, 400)


@settings(derandomize=True, deadline=None)
@given(st.text(st.characters()), st.sampled_from(["", "/models/"]))
def test_no_target_raises(text, prefix):
    assert answer(Request("GET", "http", "h", 80, prefix + text)).status in (200, 400, 404)
