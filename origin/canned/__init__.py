"""A provider that gives the same bytes to the same request, on any host and under any path prefix."""

import re
from collections.abc import Callable
from urllib.parse import unquote

import msgspec

from ..messages import Request, Response
from . import anthropic, bedrock, chat, embeddings, gemini, models, ollama, responses
from .wire import Call, Refused, inflated

_Handler = Callable[[Call], Response]
_Error = Callable[[int, str], Response]

# Each pattern is matched against the end of the path. The first that fits wins.
_ROUTES: tuple[tuple[str, str, _Handler, _Error], ...] = (
    ("POST", r"chat/completions", chat.complete_chat, chat.error),
    ("POST", r"/completions", chat.complete_text, chat.error),
    ("POST", r"/responses", responses.respond, chat.error),
    ("POST", r"/embeddings", embeddings.embed, chat.error),
    ("POST", r"/messages", anthropic.message, anthropic.error),
    ("POST", r"/messages/count_tokens", anthropic.count_tokens, anthropic.error),
    ("POST", r":generateContent", gemini.generate, gemini.error),
    ("POST", r":streamGenerateContent", gemini.stream, gemini.error),
    ("POST", r":embedContent", gemini.embed, gemini.error),
    ("POST", r":batchEmbedContents", gemini.embed_batch, gemini.error),
    ("POST", r"/api/chat", ollama.chat, ollama.error),
    ("POST", r"/api/generate", ollama.generate, ollama.error),
    ("POST", r"/api/embed", ollama.embed, ollama.error),
    ("POST", r"/converse", bedrock.converse, bedrock.error),
    ("POST", r"/converse-stream", bedrock.stream, bedrock.error),
    # Under /api it is a model hub's route, and a made-up answer would only confuse the download.
    ("GET", r"(?<!/api)/models", models.list_all, chat.error),
    ("GET", r"(/(v1|openai)/models/[^/]+|(?<!/api)/models)/[^/]+", models.retrieve, chat.error),
)


def answer(request: Request) -> Response:
    """What the provider would say. Bad input gets the provider's own kind of error, never an exception."""
    # A client that appends its route to a base URL with a query string leaves the route in the query.
    for part in (unquote(request.path), *re.split("[?&]", unquote(request.query))):
        path = part.rstrip("/")
        for method, ending, handler, error in _ROUTES:
            if method == request.method and re.search(rf"{ending}\Z", path):
                try:
                    return handler(Call(request, path, inflated(request)))
                except (Refused, msgspec.DecodeError, UnicodeError) as refusal:
                    return error(400, f"Invalid request: {refusal}")
                except RecursionError:
                    return error(400, "Invalid request: the JSON is nested too deeply.")
    error = anthropic.error if anthropic.is_client(request) else chat.error
    return error(404, "The canned origin has no such route.")
