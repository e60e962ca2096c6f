"""OpenAI's Chat Completions, and the text completions before them."""

from collections.abc import Iterator
from typing import Annotated, Any

from msgspec import Meta, Struct

from ..messages import Response
from .turns import ANY_JSON, CALL_MARK, TEXT, Said, Tool, ToolCall, reply
from .wire import CREATED, MODEL, OUTPUT_TOKENS, Call, Json, Refused, event_stream, json_response, pieces, to_json

_MAX_CHOICES = 128


class _Function(Struct):
    name: str
    parameters: Json | None = None


class FunctionHolder(Struct):
    """A tool, a call or a choice of tool. Kinds other than functions are passed over."""

    function: _Function | None = None


class _Allowed(Struct):
    mode: str
    tools: list[FunctionHolder]


class _Choice(FunctionHolder):
    allowed_tools: _Allowed | None = None


class Message(Struct):
    role: str
    content: Any = None
    tool_calls: list[FunctionHolder] | None = None
    function_call: _Function | None = None


class _JsonSchema(Struct):
    schema: Json | None = None


class _Format(Struct):
    type: str = "text"
    json_schema: _JsonSchema | None = None


class _StreamOptions(Struct):
    include_usage: bool | None = None


class _Options(Struct, kw_only=True):
    model: str | None = None
    n: Annotated[int, Meta(ge=1, le=_MAX_CHOICES)] | None = None
    stream: bool | None = None
    stream_options: _StreamOptions | None = None


class _Chat(_Options):
    messages: Annotated[list[Message], Meta(min_length=1)]
    tools: list[FunctionHolder] | None = None
    tool_choice: str | _Choice | None = None
    functions: list[_Function] | None = None
    function_call: str | _Function | None = None
    response_format: _Format | None = None


class _Completion(_Options):
    prompt: str | list[Any]


def error(status: int, message: str) -> Response:
    code = "unknown_url" if status == 404 else None
    return json_response(
        {"error": {"message": message, "type": "invalid_request_error", "param": None, "code": code}}, status
    )


def history(messages: list[Message]) -> list[Said]:
    said: list[Said] = []
    for message in messages:
        if message.role in ("assistant", "tool", "function"):
            calls = [message.function_call, *(call.function for call in message.tool_calls or ())]
            said.append(Said(message.content, [call.name for call in calls if call], message.role != "assistant"))
    return said


def offered(tools: list[FunctionHolder] | None) -> list[Tool]:
    return [Tool(tool.function.name, tool.function.parameters) for tool in tools or () if tool.function]


def complete_chat(call: Call) -> Response:
    body = call.parse(_Chat)
    said = _reply(body, call.body)
    choices: list[Json] = []
    for index in range(body.n or 1):
        if isinstance(said, str):
            fields, finish = {"content": said}, "stop"
        else:
            function = {"name": said.name, "arguments": to_json(said.arguments)}
            made = {"id": f"call_{CALL_MARK}{call.digest}{index or ''}", "type": "function", "function": function}
            finish = "tool_calls" if body.tools else "function_call"
            fields = {"content": None, finish: [made] if body.tools else function}
        message = {"role": "assistant", **fields, "refusal": None}
        choices.append({"index": index, "message": message, "logprobs": None, "finish_reason": finish})
    if not body.stream:
        return _whole(call, body, "chatcmpl", "chat.completion", choices)
    deltas = [
        {"index": choice["index"], "delta": delta, "logprobs": None, "finish_reason": finish}
        for choice in choices
        for delta, finish in (
            *((delta, None) for delta in _deltas(choice["message"])),
            (Json(), choice["finish_reason"]),
        )
    ]
    return _streamed(call, body, "chatcmpl", "chat.completion.chunk", deltas)


def complete_text(call: Call) -> Response:
    body = call.parse(_Completion)
    # A list of numbers is one prompt, as tokens.
    prompts = 1 if isinstance(body.prompt, str) else sum(not isinstance(one, int) for one in body.prompt) or 1
    if prompts * (body.n or 1) > _MAX_CHOICES**2:
        raise Refused(f"more than {_MAX_CHOICES**2} completions were asked for.")
    parts = [*((piece, None) for piece in pieces(TEXT)), ("", "stop")] if body.stream else [(TEXT, "stop")]
    choices = [
        {"index": index, "text": text, "logprobs": None, "finish_reason": finish}
        for index in range(prompts * (body.n or 1))
        for text, finish in parts
    ]
    return (_streamed if body.stream else _whole)(call, body, "cmpl", "text_completion", choices)


def _reply(body: _Chat, asked: bytes) -> str | ToolCall:
    tools = offered(body.tools or [FunctionHolder(function) for function in body.functions or ()])
    choice = body.tool_choice or body.function_call
    if isinstance(choice, _Choice) and choice.allowed_tools:
        allowed = {tool.name for tool in offered(choice.allowed_tools.tools)}
        tools, choice = [tool for tool in tools if tool.name in allowed], choice.allowed_tools.mode
    elif isinstance(choice, _Choice):
        choice = choice.function
    schema = None
    if (wanted := body.response_format) and wanted.type != "text":
        schema = (wanted.json_schema and wanted.json_schema.schema) or ANY_JSON
    return reply(
        history(body.messages),
        tools,
        mode=choice if isinstance(choice, str) else "auto",
        named=choice.name if isinstance(choice, _Function) else None,
        schema=schema,
        asked=asked,
    )


def _deltas(message: Json) -> Iterator[Json]:
    if message["content"] is not None:
        yield message | {"content": ""}
        yield from ({"content": piece} for piece in pieces(message["content"]))
    elif function := message.get("function_call"):
        yield message | {"function_call": function | {"arguments": ""}}
        yield from ({"function_call": {"arguments": piece}} for piece in pieces(function["arguments"]))
    else:
        (made,) = message["tool_calls"]
        yield message | {"tool_calls": [{"index": 0, **made, "function": made["function"] | {"arguments": ""}}]}
        for piece in pieces(made["function"]["arguments"]):
            yield {"tool_calls": [{"index": 0, "function": {"arguments": piece}}]}


def _envelope(call: Call, body: _Options, prefix: str, kind: str) -> Json:
    return {"id": f"{prefix}-{call.digest}", "object": kind, "created": CREATED, "model": body.model or MODEL}


def _usage(call: Call) -> Json:
    return {
        "prompt_tokens": call.input_tokens,
        "completion_tokens": OUTPUT_TOKENS,
        "total_tokens": call.input_tokens + OUTPUT_TOKENS,
        "prompt_tokens_details": {"cached_tokens": 0, "audio_tokens": 0},
        "completion_tokens_details": {"reasoning_tokens": 0, "audio_tokens": 0},
    }


def _whole(call: Call, body: _Options, prefix: str, kind: str, choices: list[Json]) -> Response:
    return json_response(_envelope(call, body, prefix, kind) | {"choices": choices, "usage": _usage(call)})


def _streamed(call: Call, body: _Options, prefix: str, kind: str, choices: list[Json]) -> Response:
    envelope = _envelope(call, body, prefix, kind)
    events = [envelope | {"choices": [choice]} for choice in choices]
    if body.stream_options and body.stream_options.include_usage:
        events.append(envelope | {"choices": [], "usage": _usage(call)})
    return event_stream(events, done=True)
