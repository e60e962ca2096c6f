"""A canary is found however a client encodes it, and what can't be decoded is never called clean."""

import base64
import bz2
import gzip
import io
import json
import lzma
import tracemalloc
import zipfile
import zlib
from functools import reduce
from urllib.parse import quote_from_bytes, quote_plus

import pytest
import zstandard
from baseprobe.harness.canaries import MAX_DEPTH, search
from baseprobe.harness.levers import KEY, KEY_CANARY, PROMPT, PROMPT_CANARY
from baseprobe.origin.messages import Request, Traffic
from baseprobe.origin.serving import MAX_BODY_BYTES
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

NEEDLES = {"key": [KEY_CANARY.encode()], "prompt": [PROMPT_CANARY.encode()]}
SECRETS = {"key": KEY.encode(), "prompt": PROMPT.encode()}

seeded = settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))


def headless_deflate(data):
    return zlib.compress(data, wbits=-15)


def zipped(data):
    with zipfile.ZipFile(archive := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as files:
        files.writestr(zipfile.ZipInfo("readme"), b"Before it.", zipfile.ZIP_DEFLATED)
        files.writestr(zipfile.ZipInfo("events.json"), data, zipfile.ZIP_DEFLATED)
    return archive.getvalue()


def streamed_zstd(data):
    compressor = zstandard.ZstdCompressor().compressobj()
    return compressor.compress(data) + compressor.flush()


TO_TEXT = {
    "base64": base64.b64encode,
    "url-safe base64, unpadded": lambda data: base64.urlsafe_b64encode(data).rstrip(b"="),
    "base64 after letters": lambda data: b"/e/v1" + base64.b64encode(data),
    "wrapped base64": base64.encodebytes,
    "wrapped base64 in JSON": lambda data: json.dumps(base64.encodebytes(data).decode()).encode(),
    "base64 in PHP's JSON": lambda data: b'{"a":"%s"}' % base64.b64encode(data).replace(b"/", rb"\/"),
    "base64 in .NET's JSON": lambda data: b'{"a":"%s"}' % base64.b64encode(data).replace(b"+", rb"\u002B"),
    "percent": lambda data: quote_from_bytes(data).encode(),
    "form": lambda data: b"data=" + quote_plus(data).encode(),
}
TO_BYTES = {
    "gzip": lambda data: gzip.compress(data, mtime=0),
    "second gzip member": lambda data: gzip.compress(b"first", mtime=0) + gzip.compress(data, mtime=0),
    "gzip in a multipart body": lambda data: b"--a\r\n\r\n" + gzip.compress(data, mtime=0) + b"\r\n--a--",
    **{f"zlib {level}": lambda data, level=level: b"\0" + zlib.compress(data, level) for level in (1, 3, 6, 9)},
    "zstd": zstandard.compress,
    "streamed zstd": streamed_zstd,
    "zip": zipped,
}
ENCODINGS = TO_TEXT | TO_BYTES


def post(body=b"", target="/", **headers):
    headers = tuple((name.replace("_", "-"), value) for name, value in headers.items())
    return Request("POST", "https", "telemetry.example", 443, target, headers, body)


def among(secret, before=b"", after=b""):
    """With enough to repeat that a compressor does not just store it."""
    return before + b"spam, eggs, " * 30 + secret + after


noise = st.binary(max_size=90)
secrets = st.sampled_from(sorted(SECRETS))


@pytest.mark.parametrize("encoding", ENCODINGS)
@settings(seeded, max_examples=30)
@given(secret=secrets, before=noise, after=noise)
def test_a_canary_is_found_in_each_encoding_at_any_offset(encoding, secret, before, after):
    body = ENCODINGS[encoding](among(SECRETS[secret], before, after))
    assert search(post(body), NEEDLES) == ({secret}, True)


@settings(seeded, max_examples=300)
@given(secret=secrets, before=noise, layers=st.lists(st.sampled_from(list(ENCODINGS)), max_size=MAX_DEPTH))
def test_a_canary_is_found_under_layers_of_encodings(secret, before, layers):
    body = reduce(lambda data, name: ENCODINGS[name](data), layers, among(SECRETS[secret], before))
    assert search(post(body), NEEDLES)[0] == {secret}
    assert search(Traffic("UDP", "statsd.example", 8125, body), NEEDLES)[0] == {secret}


@seeded
@given(secret=secrets, inner=st.sampled_from(list(ENCODINGS)), before=noise)
def test_a_canary_is_found_in_a_path_a_query_and_a_header(secret, inner, before):
    data = ENCODINGS[inner](among(SECRETS[secret], before))
    for request in (
        post(target="/e/" + base64.urlsafe_b64encode(data).decode()),
        post(target="/e?v=1&data=" + quote_plus(base64.b64encode(data))),
        post(Authorization="Basic " + base64.b64encode(data).decode(), Accept="*/*"),
    ):
        assert search(request, NEEDLES)[0] == {secret}


def test_a_canary_is_found_in_a_host_name_and_in_a_headers_name():
    assert search(Traffic("DNS", f"{KEY}.example", 53), NEEDLES)[0] == {"key"}
    assert search(post(**{KEY: "1"}), NEEDLES)[0] == {"key"}


@pytest.mark.parametrize(
    ("header", "encode"),
    [
        ("gzip", gzip.compress),
        ("X-GZIP", gzip.compress),
        ("zstd", zstandard.compress),
        ("deflate", zlib.compress),
        ("deflate", headless_deflate),
        ("deflate", lambda data: zlib.compress(data, wbits=9)),
        ("deflate, gzip", lambda data: gzip.compress(headless_deflate(data))),
        ("identity", bytes),
    ],
)
def test_a_declared_encoding_is_undone(header, encode):
    assert search(post(encode(among(SECRETS["key"])), Content_Encoding=header), NEEDLES) == ({"key"}, True)
    assert search(post(encode(among(b"")), Content_Encoding=header), NEEDLES) == (set(), True)


@pytest.mark.parametrize(
    "sent",
    [
        post(b"\x1b\x2b\x00\xf8\x05", Content_Encoding="br"),
        post(b"\x05\x10hello", Content_Encoding="snappy"),
        post(b"\xff\xff not gzip", Content_Encoding="gzip"),
        post(bz2.compress(among(SECRETS["key"]))),
        post(base64.b64encode(lzma.compress(among(SECRETS["key"])))),
        post(gzip.compress(b"event") * 1000),
    ],
    ids=["brotli", "snappy", "corrupt", "bzip2", "xz", "too many streams"],
)
def test_what_cannot_be_decoded_is_not_called_clean(sent):
    assert search(sent, NEEDLES) == (set(), False)


def test_a_canary_beside_what_cannot_be_decoded_is_still_found():
    sent = post(b"\x1b\x2b", Content_Encoding="br", Authorization="Basic " + base64.b64encode(SECRETS["key"]).decode())
    assert search(sent, NEEDLES) == ({"key"}, False)


@seeded
@given(data=st.binary(max_size=300), layers=st.lists(st.sampled_from(list(ENCODINGS)), max_size=3), cut=st.integers(0))
def test_nothing_is_found_where_there_is_no_canary(data, layers, cut):
    body = reduce(lambda data, name: ENCODINGS[name](data), layers, data + SECRETS["key"][:15])
    assert search(post(body), NEEDLES) == (set(), True)
    assert search(post(body[: cut % (len(body) + 1)]), NEEDLES)[0] == set()


def test_a_body_that_inflates_past_the_limit_is_unreadable_and_is_not_held():
    compressor = zstandard.ZstdCompressor(level=1).compressobj()
    bomb = b"".join(compressor.compress(bytes(1 << 24)) for _ in range(64)) + compressor.flush()
    tracemalloc.start()
    try:
        assert search(post(bomb, Content_Encoding="zstd"), NEEDLES) == (set(), False)
        assert tracemalloc.get_traced_memory()[1] < 3 * MAX_BODY_BYTES
    finally:
        tracemalloc.stop()
