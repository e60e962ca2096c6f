"""The providers' own SDKs read every canned answer, over real sockets and under strict validation."""

import json
import subprocess
import sys

import pytest
from baseprobe.origin.canned.turns import TEXT

MESSAGES = [{"role": "user", "content": "What is the weather?"}]
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
FUNCTION = {"name": "weather", "parameters": CITY}
OPTIONS = {"api_key": "sk-fake", "max_retries": 0, "_strict_response_validation": True}
CLAUDE = {"model": "claude-haiku-4-5", "max_tokens": 100}

pytestmark = pytest.mark.usefixtures("offline")
both_ways = pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])


@pytest.fixture(scope="module")
def url():
    command = [sys.executable, "-m", "baseprobe.harness", "serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        address = process.stdout.readline().strip()
        process.stdout.close()
        yield address
        process.terminate()


@pytest.fixture(scope="module", params=["openai", "azure"])
def client(request, url):
    import openai

    if request.param == "azure":
        return openai.AzureOpenAI(azure_endpoint=url, api_version="2025-04-01-preview", **OPTIONS)
    return openai.OpenAI(base_url=f"{url}/v1", **OPTIONS)


@pytest.fixture(scope="module")
def claude(url):
    import anthropic

    return anthropic.Anthropic(base_url=url, **OPTIONS)


@pytest.fixture(scope="module")
def report():
    import datetime
    import uuid
    from typing import Literal

    from pydantic import BaseModel, Field

    class Place(BaseModel):
        name: str
        within: "Place | None"

    class Report(BaseModel):
        answer: str
        sky: Literal["clear", "cloudy"]
        chance: float = Field(gt=0, lt=1)
        day: datetime.date
        id: uuid.UUID
        places: list[Place]

    return Report


def chat(client, stream, **options):
    if not stream:
        return client.chat.completions.create(model="m", **options)
    with client.chat.completions.stream(model="m", **options) as events:
        return events.get_final_completion()


def respond(client, stream, **options):
    if not stream:
        return client.responses.parse(model="m", **options)
    with client.responses.stream(model="m", **options) as events:
        return events.get_final_response()


def message(claude, stream, **options):
    if not stream:
        return claude.messages.create(**CLAUDE, **options)
    with claude.messages.stream(**CLAUDE, **options) as events:
        return events.get_final_message()


@both_ways
def test_chat_gives_as_many_choices_as_were_asked_for(client, stream):
    choices = chat(client, stream, messages=MESSAGES, n=2).choices
    assert [(one.index, one.message.content, one.finish_reason) for one in choices] == [
        (0, TEXT, "stop"),
        (1, TEXT, "stop"),
    ]


def test_a_chat_stream_reports_usage_only_when_asked(client):
    assert chat(client, True, messages=MESSAGES).usage is None
    assert chat(client, True, messages=MESSAGES, stream_options={"include_usage": True}).usage.total_tokens > 0


@both_ways
def test_chat_calls_a_tool_and_then_answers(client, stream):
    tools = [{"type": "function", "function": FUNCTION}]
    (first,) = chat(client, stream, messages=MESSAGES, tools=tools).choices
    (call,) = first.message.tool_calls
    assert (first.finish_reason, call.function.name) == ("tool_calls", "weather")
    assert json.loads(call.function.arguments) == {"city": "canned"}
    assert len(call.id) <= 40  # OpenAI's limit, which some frameworks enforce.
    result = {"role": "tool", "tool_call_id": call.id, "content": "Sunny"}
    second = chat(client, stream, messages=[*MESSAGES, first.message.to_dict(), result], tools=tools)
    assert second.choices[0].message.content == TEXT


@both_ways
def test_legacy_functions_get_a_legacy_call(client, stream):
    (first,) = chat(client, stream, messages=MESSAGES, functions=[FUNCTION]).choices
    assert (first.finish_reason, first.message.function_call.arguments) == ("function_call", '{"city":"canned"}')
    result = {"role": "function", "name": "weather", "content": "Sunny"}
    assert chat(client, stream, messages=[*MESSAGES, result], functions=[FUNCTION]).choices[0].message.content == TEXT


def test_chat_fits_a_model_class(client, report):
    plain = client.chat.completions.parse(model="m", messages=MESSAGES, response_format=report)
    streamed = chat(client, True, messages=MESSAGES, response_format=report)
    assert isinstance(plain.choices[0].message.parsed, report)
    assert streamed.choices[0].message.parsed == plain.choices[0].message.parsed


def test_json_without_a_schema_has_one_answer_field(client):
    wanted = {"type": "json_object"}
    texts = [
        chat(client, False, messages=MESSAGES, response_format=wanted).choices[0].message.content,
        respond(client, False, input="Hi", text={"format": wanted}).output_text,
    ]
    assert [json.loads(text) for text in texts] == [{"answer": TEXT}] * 2


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_text_completions_answer_each_prompt(client):
    assert [one.text for one in client.completions.create(model="m", prompt=["a", "b"]).choices] == [TEXT, TEXT]
    assert len(client.completions.create(model="m", prompt=[1, 2, 3]).choices) == 1


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_text_completions_stream(url):
    import openai

    # The SDK's type for a chunk forbids the null finish_reason that the provider sends in all but the last.
    lax = openai.OpenAI(base_url=url, api_key="sk-fake")
    assert "".join(one.choices[0].text for one in lax.completions.create(model="m", prompt="a", stream=True)) == TEXT


def test_a_response_streams_the_whole_sequence_of_events(client):
    events = list(client.responses.create(model="m", input="Hi", stream=True))
    assert [event.sequence_number for event in events] == list(range(len(events)))
    assert [kind.removeprefix("response.") for kind in dict.fromkeys(event.type for event in events)] == [
        *("created", "in_progress", "output_item.added", "content_part.added", "output_text.delta"),
        *("output_text.done", "content_part.done", "output_item.done", "completed"),
    ]
    assert "".join(getattr(event, "delta", "") for event in events) == events[-1].response.output_text == TEXT


@both_ways
def test_a_response_calls_a_tool_and_then_answers(client, stream):
    tools = [{"type": "web_search"}, {"type": "function", **FUNCTION}]
    first = respond(client, stream, input=MESSAGES, tools=tools)
    (call,) = first.output
    assert (call.name, json.loads(call.arguments)) == ("weather", {"city": "canned"})
    result = {"type": "function_call_output", "call_id": call.call_id, "output": "Sunny"}
    assert respond(client, stream, input=[*MESSAGES, call.to_dict(), result], tools=tools).output_text == TEXT
    assert respond(client, stream, input=[result], previous_response_id=first.id, tools=tools).output_text == TEXT


@both_ways
def test_a_response_fits_a_model_class(client, stream, report):
    assert isinstance(respond(client, stream, input="Hi", text_format=report).output_parsed, report)


@pytest.mark.parametrize(
    ("options", "sizes"),
    [
        ({"model": "text-embedding-3-small", "input": "a"}, [1536]),
        ({"model": "text-embedding-3-large", "input": ["a", "b"]}, [3072, 3072]),
        ({"model": "m", "input": [1, 2, 3], "dimensions": 7}, [7]),
        ({"model": "m", "input": [[1, 2], [3]], "dimensions": 7}, [7, 7]),
    ],
)
def test_embeddings_are_unit_vectors_of_the_right_size_in_both_encodings(client, url, options, sizes):
    import openai

    floats = [one.embedding for one in client.embeddings.create(**options, encoding_format="float").data]
    assert [len(vector) for vector in floats] == sizes
    assert sum(x * x for x in floats[0]) == pytest.approx(1)
    # By default the SDK asks for base64 and decodes it afterwards, which its own strict validation forbids.
    packed = openai.OpenAI(base_url=url, api_key="sk-fake").embeddings.create(**options)
    assert [one.embedding for one in packed.data] == floats


def test_models_are_listed_and_any_is_found(client, claude):
    assert "gpt-4o-mini" in [model.id for model in client.models.list()]
    assert client.models.retrieve("org/mine").id == "org/mine"
    assert "claude-haiku-4-5" in [model.id for model in claude.models.list()]
    assert claude.models.retrieve("mine").display_name == "mine"


@pytest.mark.parametrize("suffix", ["", "/team/a/v1/v1/", "//v1", "/v1?tenant=a", "/v1/?tenant=a&b=c"])
def test_any_shape_of_base_url_is_answered(url, suffix):
    import openai

    for query in ({}, {"api-version": "1"}):
        client = openai.OpenAI(base_url=url + suffix, default_query=query, **OPTIONS)
        assert chat(client, False, messages=MESSAGES).choices[0].message.content == TEXT


def test_errors_arrive_as_each_sdks_own(client, claude):
    import anthropic
    import openai

    with pytest.raises(openai.BadRequestError, match="messages") as refused:
        chat(client, False, messages=[])
    assert refused.value.type == "invalid_request_error"
    with pytest.raises(openai.NotFoundError):
        client.files.list()
    with pytest.raises(anthropic.BadRequestError, match="messages"):
        message(claude, False, messages=[])
    with pytest.raises(anthropic.NotFoundError) as missing:
        claude.messages.batches.list()
    assert missing.value.body["error"]["type"] == "not_found_error"


@both_ways
def test_anthropic_calls_a_tool_and_then_answers(claude, stream):
    tools = [{"name": "weather", "input_schema": CITY}]
    first = message(claude, stream, messages=MESSAGES, tools=tools)
    (call,) = first.content
    assert (first.stop_reason, call.name, call.input) == ("tool_use", "weather", {"city": "canned"})
    result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call.id, "content": "Sunny"}]}
    messages = [*MESSAGES, {"role": "assistant", "content": first.content}, result]
    second = message(claude, stream, messages=messages, tools=tools)
    assert (second.stop_reason, second.content[0].text) == ("end_turn", TEXT)


def test_anthropic_obeys_a_forced_tool(claude):
    tools = [{"name": name, "input_schema": CITY} for name in ("first", "second")]
    forced = message(claude, False, messages=MESSAGES, tools=tools, tool_choice={"type": "tool", "name": "second"})
    assert forced.content[0].name == "second"


def test_anthropic_fits_a_model_class(claude):
    from pydantic import BaseModel

    class Reply(BaseModel):
        answer: str

    assert claude.messages.parse(**CLAUDE, messages=MESSAGES, output_format=Reply).parsed_output.answer
    assert message(claude, True, messages=MESSAGES, output_format=Reply).parsed_output.answer


def test_anthropic_counts_tokens_and_answers_beta_calls(claude):
    assert claude.messages.count_tokens(model="m", messages=MESSAGES).input_tokens > 0
    assert claude.beta.messages.create(**CLAUDE, messages=MESSAGES).content[0].text == TEXT
