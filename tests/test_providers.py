"""Knowing a model call and a provider's host. A miss here would hide a leak."""

import re
from urllib.parse import quote

import pytest
from baseprobe.origin.providers import ANTHROPIC, AZURE, OPENAI, OTHER_KEYS, PROVIDERS, is_model_call, is_provider_host
from hypothesis import given, settings
from hypothesis import strategies as st

SURFACE_ROUTES = [
    "/v1/chat/completions",
    "/v1/completions",
    "/v1/responses",
    "/v1/embeddings",
    "/openai/deployments/d/chat/completions",
    "/v1/messages",
]
ROUTES = [
    *SURFACE_ROUTES,
    "/v1/audio/speech",
    "/v1/images/generations",
    "/v1/threads/t_1/runs",
    "/model/anthropic.claude-v2:1/converse-stream",
    "/model/arn:aws:bedrock:us-east-1:1:profile/x/invoke",
    "/v1beta/models/gemini:streamGenerateContent",
    "/v1/projects/p/locations/l/publishers/anthropic/models/c:rawPredict",
    "/api/chat",
    "/api/embeddings",
]
HOSTS = [
    "api.openai.com",
    "eu.api.openai.com",
    "api.anthropic.com",
    "mine.openai.azure.com",
    "mine.services.ai.azure.com",
    "bedrock-runtime.us-east-1.amazonaws.com",
    "generativelanguage.googleapis.com",
    "us-central1-aiplatform.googleapis.com",
    "openrouter.ai",
    "api.groq.com",
]
WORD = st.text("abcxyz019-", min_size=1, max_size=8)
seeded = settings(derandomize=True, deadline=None)


@seeded
@given(st.sampled_from(ROUTES), st.lists(WORD | st.just(""), max_size=3), st.sampled_from(["", "/", "?a=b", "/?a=/b"]))
def test_a_route_is_a_model_call_under_any_prefix(route, prefix, suffix):
    assert is_model_call("POST", "".join(f"/{part}" for part in prefix) + route + suffix)


@seeded
@given(st.sampled_from(SURFACE_ROUTES), WORD, st.booleans(), st.sampled_from(["", "?api-version=1", "&api-version=1"]))
def test_a_surfaces_route_left_inside_the_query_is_a_model_call(route, value, encoded, suffix):
    assert is_model_call("POST", f"/v1?tenant={value}{quote(route, safe='') if encoded else route}{suffix}")


@pytest.mark.parametrize(
    ("method", "target"),
    [
        ("GET", "/v1/models"),
        ("GET", "/v1/responses"),
        ("OPTIONS", "/v1/chat/completions"),
        ("POST", "/v1/traces"),
        ("POST", "/v1/traces/ingest"),
        ("POST", "/batch/"),
        ("POST", "/api/channels/1/messages"),
        ("POST", "/v1/autocompletions"),
        ("POST", "/track?api=responses"),
        ("POST", "/track?api=chat/completions&ok=1"),
        ("POST", "/track?path=%2Fv1%2Fchat%2Fcompletions"),
        ("POST", "/track?path=/v1/messages"),
    ],
)
def test_telemetry_and_listings_are_not_model_calls(method, target):
    assert not is_model_call(method, target)


@pytest.mark.parametrize("target", ["/v1/?t=achat/completions", "/v1/?t=aembeddings", "/v1?t=a/messages"])
def test_a_route_glued_to_a_querys_value_is_a_model_call(target):
    assert is_model_call("POST", target)


def test_opening_a_realtime_socket_is_a_model_call():
    assert is_model_call("GET", "/v1/realtime?model=m")


@seeded
@given(st.sampled_from(HOSTS), WORD)
def test_a_providers_host_is_known_in_any_spelling_and_only_at_the_end(host, word):
    assert is_provider_host(host) and is_provider_host(f"{host.upper()}.")
    assert not is_provider_host(f"{host}.{word}.test")


@pytest.mark.parametrize("host", ["", "notopenrouter.ai", "apixopenai.com", "openaipublic.blob.core.windows.net"])
def test_lookalikes_and_download_hosts_are_not_providers(host):
    assert not is_provider_host(host)


@pytest.mark.parametrize(
    ("provider", "right", "wrong"),
    [
        (OPENAI, "/v1/chat/completions", "/v1/v1/chat/completions"),
        (OPENAI, "/v1/responses", "/responses"),
        (AZURE, "/openai/deployments/d/embeddings", "/openai/openai/deployments/d/embeddings"),
        (AZURE, "/openai/v1/responses", "/v1/responses"),
        (ANTHROPIC, "/v1/messages", "/v1/v1/messages"),
    ],
)
def test_a_providers_routes_tell_a_right_path_from_a_misjoined_one(provider, right, wrong):
    assert re.fullmatch(provider.routes, right) and not re.fullmatch(provider.routes, wrong)
    assert is_model_call("POST", right) and is_model_call("POST", wrong)


def test_no_variable_has_two_meanings():
    names = [*OTHER_KEYS, *(name for provider in PROVIDERS for name in (*provider.variables, *provider.keys))]
    assert len(names) == len(set(names))
