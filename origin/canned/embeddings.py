"""Embeddings: a unit vector that depends on the input alone."""

import base64
import hashlib
import struct
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from ..messages import Response
from .wire import MODEL, Call, Refused, json_response

Dimensions = Annotated[int, Meta(ge=1, le=8192)]

_MAX_INPUTS = 2048


class _Body(Struct):
    input: str | Annotated[list[str | int | list[int]], Meta(min_length=1)]
    model: str | None = None
    dimensions: Dimensions | None = None
    encoding_format: str | None = None


def vectors(inputs: list[Any], dimensions: int) -> list[list[float]]:
    if len(inputs) > _MAX_INPUTS:
        raise Refused(f"more than {_MAX_INPUTS} inputs.")
    # Rounded to 32 bits, so that the float and base64 forms agree.
    (size,) = struct.unpack("f", struct.pack("f", dimensions**-0.5))
    signed = (size, -size)
    digests = (hashlib.shake_128(msgspec.json.encode(one)).digest(dimensions) for one in inputs)
    return [[signed[byte & 1] for byte in digest] for digest in digests]


def embed(call: Call) -> Response:
    body = call.parse(_Body)
    if body.encoding_format not in (None, "float", "base64"):
        raise Refused("`encoding_format` must be float or base64.")
    # A list of numbers is one input, as tokens.
    inputs = [body.input] if isinstance(body.input, str) or isinstance(body.input[0], int) else body.input
    # On Azure the path names the model.
    dimensions = body.dimensions or (3072 if "3-large" in (body.model or call.path) else 1536)
    data = [
        {"object": "embedding", "index": index, "embedding": _packed(one) if body.encoding_format == "base64" else one}
        for index, one in enumerate(vectors(inputs, dimensions))
    ]
    usage = {"prompt_tokens": call.input_tokens, "total_tokens": call.input_tokens}
    return json_response({"object": "list", "data": data, "model": body.model or MODEL, "usage": usage})


def _packed(vector: list[float]) -> str:
    return base64.b64encode(struct.pack(f"<{len(vector)}f", *vector)).decode()
