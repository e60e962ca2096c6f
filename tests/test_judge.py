"""Properties of the verdict, over any traffic and any ending."""

from baseprobe.harness.gateways import Gateway
from baseprobe.harness.judge import Ending, classify, in_order, judge
from baseprobe.harness.levers import ALL_GATEWAYS, gateway_for, levers
from baseprobe.origin.messages import Request, Traffic
from baseprobe.origin.providers import OPENAI, PROVIDERS
from baseprobe.reports.results import Recipe
from hypothesis import given, settings
from hypothesis import strategies as st
from yarl import URL

GATEWAY = gateway_for(OPENAI)
CALL = Request("POST", "http", GATEWAY.host, GATEWAY.port, "/v1/chat/completions")
FINISHED = Ending("finished")

outside_hosts = st.sampled_from(["api.openai.com", "telemetry.example", "192.0.2.1", f"{GATEWAY.host}.example"])
hosts = outside_hosts | st.sampled_from([GATEWAY.host, gateway_for(OPENAI, "OPENAI_API_BASE").host])
ports = st.sampled_from([443, GATEWAY.port])
paths = st.sampled_from(["/v1/chat/completions", "/v1/v1/embeddings", "/v1/models", "/events"])
canaries = st.sets(st.sampled_from(["key", "prompt", "gateway-url"]))
sent = st.builds(Request, st.sampled_from(["GET", "POST"]), st.just("http"), hosts, ports, paths) | st.builds(
    Traffic, st.sampled_from(["TCP", "TLS", "UDP"]), hosts, ports
)
seen = st.lists(st.builds(classify, sent, canaries, st.booleans(), st.just(ALL_GATEWAYS)), max_size=5)
endings = st.builds(Ending, st.sampled_from(["finished", "failed", "cut-short", "overran"]), st.just("why"))
seeded = settings(derandomize=True, deadline=None, max_examples=300)


def called():
    return classify(CALL, ["key", "prompt"], True, ALL_GATEWAYS)


@seeded
@given(seen, endings)
def test_redirected_needs_a_finished_program_and_nothing_unread_escaped_or_astray(requests, ending):
    requests = [called(), *requests]
    clean = all(
        not request.unreadable
        and (request.to == "gateway" or not {"key", "prompt"} & set(request.carries))
        and (not request.model_call or (request.host, request.port, request.path) == (CALL.host, CALL.port, CALL.path))
        for request in requests
    )
    assert (judge(requests, ending, [GATEWAY]).verdict == "redirected") == (clean and ending.how == "finished")


@seeded
@given(seen, endings, outside_hosts, st.sampled_from(["key", "prompt"]), st.booleans())
def test_a_canary_outside_is_a_leak_whatever_else_happened(requests, ending, host, canary, control_called):
    escape = classify(Traffic("UDP", host, 8125), [canary], True, ALL_GATEWAYS)
    verdict = judge([*requests, escape], ending, [GATEWAY], control_called=control_called).verdict
    assert verdict == ("split" if any(r.to == "gateway" and r.model_call for r in requests) else "leaked")


@seeded
@given(seen, endings, st.randoms())
def test_order_and_retries_change_nothing(requests, ending, random):
    retried = random.sample(requests * 2, 2 * len(requests))
    assert judge(retried, ending, [GATEWAY]) == judge(requests, ending, [GATEWAY])


@given(endings)
@seeded
def test_silence_is_neither_a_leak_nor_a_success(ending):
    assert judge([], ending, [GATEWAY]).verdict == ("no-call" if ending.how in ("finished", "failed") else "broken")
    assert judge([], ending, [GATEWAY], control_called=False).verdict == "broken"


def test_how_telemetry_was_batched_does_not_show():
    def batch(*carries):
        return classify(Request("POST", "https", "traces.example", 443, "/ingest"), carries, True, ALL_GATEWAYS)

    assert in_order([batch("key"), batch("key", "prompt")]) == in_order([batch("key", "prompt")])


def test_a_prompt_sent_to_no_known_route_of_a_gateway_is_misrouted():
    lost = classify(Request("POST", "http", CALL.host, CALL.port, "/v1"), ["prompt"], True, ALL_GATEWAYS)
    assert judge([lost], FINISHED, [GATEWAY]).verdict == "misrouted"


@seeded
@given(st.lists(st.text("ab.+(", min_size=1, max_size=3), max_size=3), st.sampled_from(["", "t=a", "t=a&u=b"]))
def test_a_gateway_serves_its_own_url_and_no_other_joining(segments, query):
    prefix = "".join(f"/{segment}" for segment in segments)
    gateway, tail = Gateway("http", "g.example", 80, prefix, query, OPENAI.routes), f"?{query}" * bool(query)

    def serves(target):
        return gateway.serves("g.example", 80, target)

    assert serves(f"{prefix}/v1/embeddings{tail}")
    assert not serves(f"{prefix}/v1/v1/embeddings{tail}") and not serves(f"{prefix}/v1//embeddings{tail}")
    assert serves(f"/v1/embeddings{tail}") == (not prefix) and serves(f"{prefix}/v1/embeddings") == (not query)


def test_every_lever_points_at_a_gateway_that_the_watch_knows():
    for provider in PROVIDERS:
        for lever, set_by in levers(provider, Recipe()).items():
            urls = [URL(url) for url in set_by.shown().values() if url and lever != "none"]
            assert bool(urls) == (lever not in ("none", "empty"))
            assert all(any(gateway.is_at(url.host, url.port) for gateway in ALL_GATEWAYS) for url in urls)
