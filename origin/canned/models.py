"""The list of models, which OpenAI and Anthropic serve at the same path. Any model that is asked for exists."""

from ..messages import Response
from . import anthropic
from .wire import CREATED, CREATED_AT, Call, Json, json_response

_OPENAI = ("gpt-4o-mini", "gpt-4o", "text-embedding-3-small", "text-embedding-3-large")
_ANTHROPIC = ("claude-haiku-4-5", "claude-sonnet-4-5")


def list_all(call: Call) -> Response:
    if anthropic.is_client(call.request):
        page = {"has_more": False, "first_id": _ANTHROPIC[0], "last_id": _ANTHROPIC[-1]}
        return json_response({"data": [_model(call, name) for name in _ANTHROPIC], **page})
    return json_response({"object": "list", "data": [_model(call, name) for name in _OPENAI]})


def retrieve(call: Call) -> Response:
    return json_response(_model(call, call.path.rpartition("/models/")[2]))


def _model(call: Call, name: str) -> Json:
    if anthropic.is_client(call.request):
        return {"id": name, "type": "model", "display_name": name, "created_at": CREATED_AT, "lifecycle": "active"}
    return {"id": name, "object": "model", "created": CREATED, "owned_by": "baseprobe"}
