"""The recording's file, and what is kept out of it."""

import gzip
import json
import zlib
from pathlib import Path

import pytest
import zstandard
from baseprobe.origin.codings import decompressed, offering_readable_codings
from baseprobe.origin.errors import BadRecording
from baseprobe.origin.messages import Request, Response
from baseprobe.origin.recording import Ending, Opening, Writer, outline, read
from baseprobe.origin.replayer import Exchange
from baseprobe.origin.scrubber import PLACEHOLDER, Scrubber
from baseprobe.origin.steps import LARGE_BYTES, Step, encode_step
from hypothesis import example, given, settings
from hypothesis import strategies as st

SAMPLE = Path(__file__).with_name("version-1.recording")
OPENING = Opening(id="20270101-120000-abcd", started="2027-01-01T12:00:00Z", command=["python", "app.py"])
TOKENS = [
    "{",
    "}",
    "[",
    "]",
    ",",
    ":",
    " ",
    "\n",
    "\r\n",
    "\n}",
    '"a"',
    '"é"',
    '"\\u00e9"',
    '"\\ud800"',
    "1.10",
    "null",
]


def step(sent=b"", answered=b"", *, cut=False, **notes):
    request = Request("POST", "https", "::1", 8443, "/v1/chat/completions?a=b", (("Accept", "*/*"),), sent)
    return Step(Exchange(request, Response(200, (("X-Name", "caf\xe9"),), (answered,), cut)), **notes)


SAMPLE_STEPS = [
    step(b'{"model":"small","top_p":1.10}', b'{\n  "text": "caf\\u00e9"\n}'),
    step(b'{"stream": true}', b"data: 1\n\ndata: 2\n\n", cut=True, model="large", fault="it was cut"),
    step(b"\xff\x00"),
]


def write(path, steps):
    with path.open("wb", buffering=0) as file:
        writer = Writer(file, OPENING)
        for one in steps:
            writer.add(encode_step(writer.steps + 1, one))
        writer.finish(Ending(len(steps), 0, "digest"))
    return writer


def test_a_file_of_version_1_opens_whole():
    recording = read(SAMPLE)
    assert (recording.opening, recording.steps, recording.ending) == (OPENING, SAMPLE_STEPS, Ending(3, 0, "digest"))
    assert outline(SAMPLE) == (OPENING, recording.ending)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.binary(max_size=20) | st.lists(st.sampled_from(TOKENS), max_size=7).map(lambda t: "".join(t).encode()))
@example(b'{"a":{},"b":[[]],"a":1e400}')
@example(b'{"a":"\x01"}')
def test_any_body_comes_back_byte_for_byte(tmp_path_factory, body):
    writer = write(path := tmp_path_factory.getbasetemp() / "any.recording", [step(body, body)])
    assert (read(path).steps, read(path).seal) == ([step(body, body)], writer.seal)


def test_deeply_nested_bodies_come_back_and_do_not_swell(tmp_path):
    steps = [step(b"[" * depth + b"1," * 999 + b"1" + b"]" * depth) for depth in (*range(900, 1000, 3), 50_000)]
    write(path := tmp_path / "deep", steps)
    assert read(path).steps == steps
    assert path.stat().st_size < 1_000_000


@pytest.mark.parametrize("between", [b'},{"a":', b'}, {"a": ', b'},\n{"a":', b'},{"},{":', b'},{"\xff":', b'},{"'])
def test_a_large_body_comes_back_from_a_file_that_is_still_json(tmp_path, between):
    body = b'{"messages":[{"a":%s}]}' % between.join([b'"%s"' % ("é" * 2000).encode()] * 200)
    write(path := tmp_path / "large", steps := [step(body, body), step(b"{}", body)])
    assert read(path).steps == steps
    assert len(json.loads("[" + path.read_text("utf-8").replace("\n}\n{", "},{") + "]")) == 4
    if between == b'},{"a":':
        assert max(map(len, path.read_bytes().splitlines())) < 5000


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.text('{}, "a\\', max_size=6), min_size=1, max_size=5), st.sampled_from([",", ", "]))
def test_any_large_conversation_comes_back_byte_for_byte(tmp_path_factory, texts, comma):
    messages = [{"content": text} for text in ["." * LARGE_BYTES, *texts]]
    body = json.dumps({"messages": messages}, separators=(comma, ":")).encode()
    write(path := tmp_path_factory.getbasetemp() / "long.recording", [step(body)])
    assert read(path).steps == [step(body)]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.integers(14, 200), st.integers(0, 300), st.integers(0, 300))
def test_a_key_is_found_at_any_place_among_its_own_beginnings(length, before, after):
    key = "sk" + ("-0123456789" * 20)[:length]
    start, end = ((key[:-1] * 30).encode()[:size] + b"!" for size in (before, after))
    request = step(start[:before] + key.encode() + end[1:]).exchange.request
    assert key.encode() not in Scrubber([("MY_KEY", key)]).request(request).body


def test_a_file_cut_anywhere_keeps_its_whole_steps(tmp_path):
    data, path = SAMPLE.read_bytes().rstrip(), tmp_path / "cut"
    for size in range(0, len(data), 7):
        path.write_bytes(data[:size])
        if whole := data[:size].count(b"\n}"):
            assert (read(path).steps, read(path).ending, outline(path)[1]) == (SAMPLE_STEPS[: whole - 1], None, None)
        else:
            with pytest.raises(BadRecording):
                read(path)


def test_no_changed_byte_goes_unnoticed(tmp_path):
    data, path = SAMPLE.read_bytes().rstrip(), tmp_path / "changed"
    for at in range(0, len(data), 3):
        path.write_bytes(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])
        try:
            assert read(path).ending is None
        except BadRecording as error:
            assert "\n" not in str(error)


@pytest.mark.parametrize("order", [(0, 1, 3, 4), (0, 2, 1, 3, 4), (0, 1, 2, 4), (0, 1, 2, 3, 4, 1)])
def test_a_removed_moved_or_added_step_is_refused(tmp_path, order):
    entries = SAMPLE.read_bytes().split(b"\n}\n")
    (path := tmp_path / "moved").write_bytes(b"".join(entries[index] + b"\n}\n" for index in order))
    with pytest.raises(BadRecording, match="edited or damaged"):
        read(path)


def test_a_bom_crlf_and_blank_lines_change_nothing(tmp_path):
    data = SAMPLE.read_bytes().replace(b"\n}\n", b"\n}\n\n").replace(b"\n", b"\r\n").rstrip()
    (path := tmp_path / "saved").write_bytes(b"\xef\xbb\xbf\r\n" + data)
    assert (read(path), outline(path)) == (read(SAMPLE), outline(SAMPLE))
    path.write_text(SAMPLE.read_text("utf-8"), "utf-16")
    with pytest.raises(BadRecording, match="another encoding"):
        read(path)


@pytest.mark.parametrize(
    "command",
    [
        ["app", "--api-key", "hunter2"],
        ["app", "--password=hunter2"],
        ["env", "MY_TOKEN=hunter2", "app"],
        ["sh", "-c", "OPENAI_API_KEY=hunter2 app --token 'hunter2'"],
        ["python", "-c", "OpenAI(api_key='hunter2')"],
        ["curl", "-H", "Authorization: Basic hunter2", "-u", "me:hunter2", "-H", "Cookie: id=hunter2"],
        ["app", "postgres://me:p@hunter2@db/app", "https://gw.test/v1?code=hunter2hunter2hunter2=="],
        ["app", "sk-proj-hunter2hunter2hunter2", "from0hunter2", "sent0hunter2"],
    ],
)
def test_a_command_loses_its_secrets(command):
    sent = Request("POST", "https", "a.test", 443, "/", (("Authorization", "Bearer sent0hunter2"),))
    cleaned = Scrubber([("SOME_KEY", "from0hunter2")]).command(command, sent)
    assert len(cleaned) == len(command) and "hunter2" not in "".join(cleaned)


def test_a_command_keeps_what_is_no_secret():
    command = [
        "sh",
        "-c",
        'app --key "$KEY"',
        "--max-tokens",
        "5",
        "--key-file",
        "a.pem",
        "ollama",
        "task-management-system1",
    ]
    assert Scrubber([("OPENAI_API_KEY", "ollama")]).command(command, step().exchange.request) == command


def test_a_request_is_the_same_with_a_key_and_with_the_placeholder():
    def sent(key):
        body = b'{"key":"%s"}' % key.encode()
        headers = (("X-AppKey", key), ("X-Config", f'{{"api_key":"{key[::-1]}"}}'), ("Content-Length", str(len(body))))
        return Scrubber([]).request(Request("POST", "https", "a.test", 443, f"/{key}/v1?code={key}", headers, body))

    assert sent("0123456789abcdef0123456789abcdef") == sent(PLACEHOLDER)


@pytest.mark.parametrize(
    ("coding", "compress"), [("gzip", gzip.compress), ("deflate", zlib.compress), ("zstd", zstandard.compress)]
)
def test_a_response_is_stored_decompressed_unless_it_is_corrupt(coding, compress):
    headers = (("Content-Encoding", coding),)
    assert decompressed(Response(200, headers, (compress(b"text"),))) == Response(200, (), (b"text",))
    assert decompressed(corrupt := Response(200, headers, (b"not compressed",))) == corrupt


def test_brotli_is_not_offered_as_it_could_not_be_searched_for_keys():
    request = Request("POST", "https", "a.test", 443, "/", (("accept-encoding", "br;q=1, gzip"),))
    assert offering_readable_codings(request).header("Accept-Encoding") == "gzip"
