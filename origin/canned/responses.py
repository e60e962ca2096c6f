"""OpenAI's Responses. Nothing is stored: a follow-up is known by the tool result that it brings."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from ..messages import Response
from .turns import ANY_JSON, CALL_MARK, Said, Tool, ToolCall, reply
from .wire import CREATED, MODEL, OUTPUT_TOKENS, Call, Json, Refused, event_stream, json_response, pieces, to_json


class _Item(Struct):
    type: str | None = None
    role: str | None = None
    name: str | None = None
    content: Any = None


class _Tool(Struct):
    """A tool, or a choice of tool."""

    type: str
    name: str | None = None
    parameters: Json | None = None
    mode: str = "auto"
    tools: list["_Tool"] = []


class _Format(Struct):
    type: str = "text"
    schema: Json | None = None


class _Text(Struct):
    format: _Format | None = None


class _Body(Struct):
    model: str | None = None
    input: str | list[_Item] | None = None
    prompt: Json | None = None
    previous_response_id: str | None = None
    tools: list[Json] | None = None
    tool_choice: str | Json | None = None
    parallel_tool_calls: bool | None = None
    text: _Text | None = None
    stream: bool | None = None


def respond(call: Call) -> Response:
    body = call.parse(_Body)
    if body.input is None and not (body.prompt or body.previous_response_id):
        raise Refused("one of `input`, `prompt` and `previous_response_id` is required.")
    response: Json = {
        "id": f"resp_{call.digest}",
        "object": "response",
        "created_at": CREATED,
        "status": "completed",
        "error": None,
        "incomplete_details": None,
        "instructions": None,
        "metadata": {},
        "model": body.model or MODEL,
        "output": [_item(call, _reply(body, call.body))],
        "parallel_tool_calls": body.parallel_tool_calls is not False,
        "previous_response_id": body.previous_response_id,
        "temperature": 1.0,
        "top_p": 1.0,
        "tool_choice": body.tool_choice or "auto",
        "tools": [],
        "usage": {
            "input_tokens": call.input_tokens,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": OUTPUT_TOKENS,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": call.input_tokens + OUTPUT_TOKENS,
        },
    }
    if not body.stream:
        return json_response(response)
    events = enumerate(_events(response))
    return event_stream(
        ({"type": f"response.{kind}", "sequence_number": number, **fields} for number, (kind, fields) in events),
        named=True,
    )


def _reply(body: _Body, asked: bytes) -> str | ToolCall:
    history: list[Said] = []
    for item in body.input if isinstance(body.input, list) else ():
        if item.type == "function_call":
            history.append(Said(calls=[item.name or ""]))
        elif item.role == "assistant" or (item.type or "").endswith("_call_output"):
            history.append(Said(item.content, is_result=item.role != "assistant"))
    tools = msgspec.convert(body.tools or [], list[_Tool])
    choice = msgspec.convert(body.tool_choice or "auto", str | _Tool)
    if isinstance(choice, _Tool) and choice.type == "allowed_tools":
        allowed = {tool.name for tool in choice.tools}
        tools = [tool for tool in tools if tool.name in allowed]
    schema = None
    if (wanted := body.text and body.text.format) and wanted.type != "text":
        schema = wanted.schema or ANY_JSON
    return reply(
        history,
        [Tool(tool.name, tool.parameters) for tool in tools if tool.type == "function" and tool.name],
        mode=choice if isinstance(choice, str) else choice.mode,
        named=choice.name if isinstance(choice, _Tool) and choice.type == "function" else None,
        schema=schema,
        asked=asked,
    )


def _item(call: Call, said: str | ToolCall) -> Json:
    if isinstance(said, str):
        part: Json = {"type": "output_text", "text": said, "annotations": [], "logprobs": []}
        fields = {"id": f"msg_{call.digest}", "type": "message", "role": "assistant", "content": [part]}
    else:
        fields = {
            "id": f"fc_{call.digest}",
            "type": "function_call",
            "call_id": f"call_{CALL_MARK}{call.digest}",
            "name": said.name,
            "arguments": to_json(said.arguments),
        }
    return {**fields, "status": "completed"}


def _events(response: Json) -> Iterator[tuple[str, Json]]:
    (item,) = response["output"]
    begun: Json = {"response": response | {"status": "in_progress", "output": [], "usage": None}}
    yield "created", begun
    yield "in_progress", begun
    place: Json = {"item_id": item["id"], "output_index": 0}
    empty: Json = {"content": []} if item["type"] == "message" else {"arguments": ""}
    yield "output_item.added", {"output_index": 0, "item": item | empty | {"status": "in_progress"}}
    if item["type"] == "message":
        (part,) = item["content"]
        place["content_index"] = 0
        yield "content_part.added", place | {"part": part | {"text": ""}}
        for piece in pieces(part["text"]):
            yield "output_text.delta", place | {"delta": piece, "logprobs": []}
        yield "output_text.done", place | {"text": part["text"], "logprobs": []}
        yield "content_part.done", place | {"part": part}
    else:
        for piece in pieces(item["arguments"]):
            yield "function_call_arguments.delta", place | {"delta": piece}
        yield "function_call_arguments.done", place | {"name": item["name"], "arguments": item["arguments"]}
    yield "output_item.done", {"output_index": 0, "item": item}
    yield "completed", {"response": response}
