"""Anthropic's Messages."""

from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta, Struct

from ..messages import Request, Response
from .turns import CALL_MARK, Said, Tool, ToolCall, reply
from .wire import MODEL, OUTPUT_TOKENS, Call, Json, event_stream, json_response, pieces, to_json


class _Block(Struct):
    type: str
    name: str = ""
    text: str | None = None


class _Message(Struct):
    role: str
    content: str | list[_Block]


class _Tool(Struct):
    name: str = ""
    input_schema: Json | None = None
    """The provider's own tools have none."""


class _Choice(Struct):
    type: str
    name: str | None = None


class _Format(Struct):
    schema: Json


class _OutputConfig(Struct):
    format: _Format | None = None


class _Body(Struct):
    messages: Annotated[list[_Message], Meta(min_length=1)]
    model: str | None = None
    tools: list[_Tool] | None = None
    tool_choice: _Choice | None = None
    output_config: _OutputConfig | None = None
    output_format: _Format | None = None
    stream: bool | None = None


def is_client(request: Request) -> bool:
    return request.header("anthropic-version") is not None or request.host == "api.anthropic.com"


def error(status: int, message: str) -> Response:
    kind = "not_found_error" if status == 404 else "invalid_request_error"
    return json_response({"type": "error", "error": {"type": kind, "message": message}}, status)


def count_tokens(call: Call) -> Response:
    call.parse(_Body)
    return json_response({"input_tokens": call.input_tokens})


def message(call: Call) -> Response:
    body = call.parse(_Body)
    said = _reply(body, call.body)
    if isinstance(said, str):
        block = {"type": "text", "text": said}
    else:
        block = {
            "type": "tool_use",
            "id": f"toolu_{CALL_MARK}{call.digest}",
            "name": said.name,
            "input": said.arguments,
        }
    whole = {
        "id": f"msg_{call.digest}",
        "type": "message",
        "role": "assistant",
        "model": body.model or MODEL,
        "content": [block],
        "stop_reason": "end_turn" if isinstance(said, str) else "tool_use",
        "stop_sequence": None,
        "usage": {
            "input_tokens": call.input_tokens,
            "output_tokens": OUTPUT_TOKENS,
            "cache_creation_input_tokens": 0,
            "cache_read_input_tokens": 0,
        },
    }
    return event_stream(_events(whole), named=True) if body.stream else json_response(whole)


def _reply(body: _Body, asked: bytes) -> str | ToolCall:
    history = [
        Said(turn.content, [block.name for block in turn.content if isinstance(block, _Block) and block.name])
        for turn in body.messages
        if turn.role == "assistant"
    ]
    choice = body.tool_choice or _Choice("auto")
    wanted = (body.output_config and body.output_config.format) or body.output_format
    return reply(
        history,
        [Tool(tool.name, tool.input_schema) for tool in body.tools or () if tool.input_schema is not None],
        mode="required" if choice.type == "any" else choice.type,
        named=choice.name,
        schema=wanted.schema if wanted else None,
        asked=asked,
    )


def _events(whole: Json) -> Iterator[Json]:
    (block,) = whole["content"]
    empty: Json
    if block["type"] == "text":
        empty = {"text": ""}
        deltas = [{"type": "text_delta", "text": piece} for piece in pieces(block["text"])]
    else:
        empty = {"input": {}}
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces(to_json(block["input"]))]
    yield {"type": "message_start", "message": whole | {"content": [], "stop_reason": None}}
    yield {"type": "content_block_start", "index": 0, "content_block": block | empty}
    for delta in deltas:
        yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    ending = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": whole["usage"]}
    yield {"type": "message_stop"}
