"""Enough of Bedrock's Converse that a call which leaks there is not retried. It calls no tools."""

import struct
import zlib

from ..messages import Response
from .turns import TEXT
from .wire import OUTPUT_TOKENS, Call, Json, json_response, to_json

_STRING_HEADER = 7


def error(status: int, message: str) -> Response:
    plain = json_response({"message": message}, status)
    return Response(status, (*plain.headers, ("x-amzn-ErrorType", "ValidationException")), plain.chunks)


def converse(call: Call) -> Response:
    message = {"role": "assistant", "content": [{"text": TEXT}]}
    return json_response({"output": {"message": message}, "stopReason": "end_turn", **_metadata(call)})


def stream(call: Call) -> Response:
    frames = (
        _frame("messageStart", {"role": "assistant"}),
        _frame("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": TEXT}}),
        _frame("contentBlockStop", {"contentBlockIndex": 0}),
        _frame("messageStop", {"stopReason": "end_turn"}),
        _frame("metadata", _metadata(call)),
    )
    return Response(200, (("Content-Type", "application/vnd.amazon.eventstream"),), frames)


def _metadata(call: Call) -> Json:
    call.parse(Json)
    total = call.input_tokens + OUTPUT_TOKENS
    usage = {"inputTokens": call.input_tokens, "outputTokens": OUTPUT_TOKENS, "totalTokens": total}
    return {"usage": usage, "metrics": {"latencyMs": 1}}


def _frame(kind: str, event: Json) -> bytes:
    """One message in AWS's event stream encoding: lengths, checksum, headers, payload, checksum."""
    fields = {":event-type": kind, ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", _STRING_HEADER, len(value)) + value.encode()
        for name, value in fields.items()
    )
    payload = to_json(event).encode()
    lengths = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    return _checksummed(_checksummed(lengths) + headers + payload)


def _checksummed(data: bytes) -> bytes:
    return data + struct.pack(">I", zlib.crc32(data))
