"""Comparing requests, and answering them from exchanges."""

import json
from dataclasses import replace

import pytest
from baseprobe.origin.differences import compare_requests, differences, meaning, parse_field, texts_at
from baseprobe.origin.messages import Request, Response
from baseprobe.origin.replayer import Exchange, Replayer
from baseprobe.origin.substitution import with_model
from hypothesis import given, settings
from hypothesis import strategies as st

seeded = settings(derandomize=True, deadline=None, max_examples=100)
values = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 2) | st.sampled_from(["", "a", "1"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('a.["é*\n', max_size=2), inner, max_size=3),
    max_leaves=6,
)


def request(body=b"{}", headers=(), target="/v1/chat/completions", host="a.test"):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return Request("POST", "https", host, 443, target, headers, body)


def exchanges(*requests):
    return [Exchange(one, Response(200, (), (b"%d" % number,))) for number, one in enumerate(requests)]


def multipart(boundary):
    return request(
        b"--%s\r\nsound" % boundary.encode(), (("Content-Type", f"multipart/form-data; boundary={boundary}"),)
    )


@pytest.mark.parametrize(
    ("old", "new", "grade", "paths"),
    [
        (request(headers=(("Host", "a"),)), request(headers=(("host", "b"),), host="b.test"), "exact", []),
        (request(headers=(("api-key", "1"),)), request(headers=(("Api-Key", "2"),)), "exact", []),
        (request(target="/x?key=1"), request(target="/x?key=2"), "exact", []),
        (request(headers=(("Authorization", "1"),)), request(), "headers-differ", ["headers.authorization"]),
        (request(b'{"a":1,"b":2}'), request(b'{"b": 2.0, "a": 1}'), "equivalent", ["body"]),
        (request(target="/x?a=1&b=2"), request(target="/x?b=2&a=1"), "equivalent", ["query"]),
        (multipart("one"), multipart("two"), "equivalent", ["body", "headers.content-type"]),
        (request({"a": [1, 2]}), request({"a": [2, 1]}), "diverged", ["body.a[0]", "body.a[1]"]),
        (request({"a": 1}), request({"a": True}), "diverged", ["body.a"]),
        (request({"a": None}), request({}), "diverged", ["body.a"]),
        (request(b"\xff"), request(b"\xfe"), "diverged", ["body"]),
        (request(target="/x?v=1"), request(target="/y?v=2"), "diverged", ["path", "query.v"]),
    ],
)
def test_grades(old, new, grade, paths):
    comparison = compare_requests(old, new)
    assert (comparison.grade, comparison.differences) == (grade, paths)


@seeded
@given(values, values)
def test_requests_diverge_exactly_when_their_json_differs_and_each_path_can_be_ignored(old, new):
    differ = json.dumps(old, sort_keys=True) != json.dumps(new, sort_keys=True)
    old, new = request({"x": old}), request({"x": new})
    comparison = compare_requests(old, new)
    assert (comparison.grade == "diverged") == differ == (meaning(old) != meaning(new))
    if differ:
        paths = comparison.differences
        assert all(one != other for one, other in zip(texts_at(old, paths), texts_at(new, paths), strict=True))
        ignore = [parse_field(path) for path in paths]
        assert compare_requests(old, new, ignore).grade != "diverged"
        assert meaning(old, ignore) == meaning(new, ignore)


def test_paths_are_read_with_wildcards_and_without_their_root():
    assert parse_field('body.messages[*]["a.b"][2]') == ("body", "messages", None, "a.b", 2)
    assert parse_field("headers.User-Agent") == ("headers", "user-agent")
    assert parse_field("query_text") == ("body", "query_text")
    for malformed in ("", "body.", "body[x]", "a b", 'body["\\x"]'):
        with pytest.raises(ValueError):
            parse_field(malformed)


def test_deep_nesting_is_compared_without_overflow():
    old, new = 1, 2
    for _ in range(5000):
        old, new = [old], [new]
    assert differences(old, new, "result") == ["result" + "[0]" * 64]
    for depth in (900, 980, 5000):
        one, other = (request(b"[" * depth + leaf + b"]" * depth) for leaf in (b"1", b"2"))
        assert Replayer(exchanges(one)).answer(other).status == 400


@seeded
@given(st.lists(st.integers(0, 3), max_size=8), st.lists(st.integers(0, 4), max_size=8))
def test_each_request_gets_the_earliest_unused_step_with_its_body_or_a_refusal(recorded, sent):
    replayer, left = Replayer(exchanges(*map(request, recorded))), list(recorded)
    for body in sent:
        response = replayer.answer(request(b" %d" % body))
        if body in left:
            assert response.chunks == (b"%d" % left.index(body),)
            left[left.index(body)] = None
        else:
            assert response.status == 400 and ("X-Should-Retry", "false") in response.headers
    assert replayer.unused == [index for index, body in enumerate(left) if body is not None]
    assert (replayer.grade == "diverged") == (sorted(recorded) != sorted(sent))


def test_equal_bodies_are_told_apart_by_host_and_headers():
    recorded = [request(), request(host="b.test"), request(headers=(("X-Retry", "1"),))]
    replayer = Replayer(exchanges(*recorded))
    assert [replayer.answer(one).chunks[0] for one in reversed(recorded)] == [b"2", b"1", b"0"]


def test_in_order_a_diverging_request_is_answered_and_graded():
    replayer = Replayer(exchanges(request({"user": 1}), request()), in_order=True)
    assert replayer.answer(request({"user": 2})).status == 200
    assert (replayer.grade, replayer.differences) == ("diverged", ["request[0].body.user", "request[1]"])


def test_a_refusal_names_the_nearest_step():
    replayer = Replayer(exchanges(request({"a": 1, "b": 1}), request({"a": 2, "b": 2})))
    assert b"differs from step 2 at body.b" in replayer.answer(request({"a": 2, "b": 3})).chunks[0]


@pytest.mark.parametrize(
    ("target", "changed"),
    [
        ("/v1/messages?beta=true", "/v1/messages?beta=true"),
        ("/openai/deployments/old/chat/completions", "/openai/deployments/a%2Fb/chat/completions"),
        ("/v1beta/models/old:streamGenerateContent?alt=sse", "/v1beta/models/a%2Fb:streamGenerateContent?alt=sse"),
    ],
)
def test_another_model_changes_nothing_else(target, changed):
    old = request(b'{"top_p":1.10,"model":"old","tools":[{"model":"old"}]}', target=target)
    body = b'{"top_p":1.10,"model":"a/b","tools":[{"model":"old"}]}'
    assert with_model(old, "a/b") == replace(old, target=changed, body=body)
