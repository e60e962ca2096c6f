"""Enough of Ollama that a call which leaks there is not retried."""

from msgspec import Struct

from ..messages import Response
from .chat import FunctionHolder, Message, history, offered
from .embeddings import Dimensions, vectors
from .turns import ANY_JSON, reply
from .wire import CREATED_AT, OUTPUT_TOKENS, Call, Json, json_response, to_json

_DIMENSIONS = 768


class _Body(Struct):
    model: str
    messages: list[Message] | None = None
    tools: list[FunctionHolder] | None = None
    format: str | Json | None = None
    stream: bool | None = None

    @property
    def schema(self) -> Json | None:
        return ANY_JSON if self.format == "json" else self.format if isinstance(self.format, dict) else None


class _Embed(Struct):
    model: str
    input: str | list[str]
    dimensions: Dimensions | None = None


def error(status: int, message: str) -> Response:
    return json_response({"error": message}, status)


def chat(call: Call) -> Response:
    body = call.parse(_Body)
    said = reply(history(body.messages or []), offered(body.tools), schema=body.schema)
    fields = {"content": said} if isinstance(said, str) else {"content": "", "tool_calls": [{"function": said}]}
    return _finished(call, body, {"message": {"role": "assistant", **fields}})


def generate(call: Call) -> Response:
    body = call.parse(_Body)
    return _finished(call, body, {"response": reply(schema=body.schema)})


def embed(call: Call) -> Response:
    body = call.parse(_Embed)
    inputs = [body.input] if isinstance(body.input, str) else body.input
    return json_response({"model": body.model, "embeddings": vectors(inputs, body.dimensions or _DIMENSIONS)})


def _finished(call: Call, body: _Body, fields: Json) -> Response:
    counts = {"prompt_eval_count": call.input_tokens, "eval_count": OUTPUT_TOKENS}
    whole = {"model": body.model, "created_at": CREATED_AT, **fields, "done": True, "done_reason": "stop", **counts}
    if body.stream is False:
        return json_response(whole)
    return Response(200, (("Content-Type", "application/x-ndjson"),), (f"{to_json(whole)}\n".encode(),))
