"""Enough of Gemini that a call which leaks there is not retried. It calls no tools."""

from typing import Any

from msgspec import Struct

from ..messages import Response
from .embeddings import Dimensions, vectors
from .turns import ANY_JSON, reply
from .wire import MODEL, OUTPUT_TOKENS, Call, Json, event_stream, json_response

_DIMENSIONS = 3072


class _Config(Struct, rename="camel"):
    response_mime_type: str | None = None
    response_schema: Json | None = None
    response_json_schema: Json | None = None


class _Generate(Struct, rename="camel"):
    contents: list[Json] | Json
    generation_config: _Config | None = None


class _Embed(Struct, rename="camel"):
    content: Any
    output_dimensionality: Dimensions | None = None


class _Batch(Struct):
    requests: list[_Embed]


def error(status: int, message: str) -> Response:
    return json_response({"error": {"code": status, "message": message, "status": "INVALID_ARGUMENT"}}, status)


def generate(call: Call) -> Response:
    return json_response(_generated(call))


def stream(call: Call) -> Response:
    events = [_generated(call)]
    return event_stream(events) if "alt=sse" in call.request.query else json_response(events)


def embed(call: Call) -> Response:
    return json_response({"embedding": _embedded([call.parse(_Embed)])[0]})


def embed_batch(call: Call) -> Response:
    return json_response({"embeddings": _embedded(call.parse(_Batch).requests)})


def _embedded(requests: list[_Embed]) -> list[Json]:
    dimensions = next((one.output_dimensionality for one in requests if one.output_dimensionality), _DIMENSIONS)
    return [{"values": vector} for vector in vectors([one.content for one in requests], dimensions)]


def _generated(call: Call) -> Json:
    config = call.parse(_Generate).generation_config or _Config()
    schema = config.response_json_schema or config.response_schema or ANY_JSON
    text = reply(schema=schema if config.response_mime_type == "application/json" else None)
    return {
        "candidates": [{"index": 0, "content": {"role": "model", "parts": [{"text": text}]}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": call.input_tokens,
            "candidatesTokenCount": OUTPUT_TOKENS,
            "totalTokenCount": call.input_tokens + OUTPUT_TOKENS,
        },
        "modelVersion": MODEL,
        "responseId": call.digest,
    }
