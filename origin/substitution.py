"""Points a request at another model."""

import re
from contextlib import suppress
from dataclasses import replace
from urllib.parse import quote

import msgspec

from .messages import Request

# Embeddings, moderations and the like need a model of their own kind.
_GENERATES_TEXT = re.compile(
    r"(/completions|/responses|/messages|/complete|/api/chat|/api/generate|/converse(-stream)?|[gG]enerateContent)/*$"
)
_MODEL_IN_PATH = re.compile(r"(?<=/deployments/)[^/]+|(?<=/models/)[^/:]+(?=:)|(?<=/model/).+(?=/converse)")


def with_model(request: Request, model: str) -> Request:
    """The same object if the request asks for no text, or names no model."""
    if request.method != "POST" or not _GENERATES_TEXT.search(request.path):
        return request
    # Azure, Gemini and Bedrock name the model in the path.
    path = _MODEL_IN_PATH.sub(quote(model, safe=""), request.path, count=1)
    target, body = path + request.target[len(request.path) :], request.body
    with suppress(msgspec.DecodeError, RecursionError, UnicodeError):
        fields = msgspec.json.decode(body, type=dict[str, msgspec.Raw])
        if "model" in fields:
            body = msgspec.json.encode({**fields, "model": model})
    return request if (target, body) == (request.target, request.body) else replace(request, target=target, body=body)
