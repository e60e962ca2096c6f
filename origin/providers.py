"""The providers whose base URL can be moved, and how to know a model call on any host."""

import re
from dataclasses import dataclass, field
from urllib.parse import unquote


@dataclass(frozen=True)
class Provider:
    name: str
    variables: dict[str, str]
    """Each base-URL variable, with the path that its value ends in. The first is the provider's own."""
    keys: tuple[str, ...]
    routes: str
    """A pattern for the whole path of a model call, at the root of a gateway."""
    scheme: str = "http"
    stock: dict[str, str] = field(default_factory=dict[str, str])
    """What must be set to reach production, for a provider that has no default endpoint."""


_OPENAI_ROUTES = r"(chat/completions|completions|responses|embeddings|realtime|moderations|(audio|images)/\w+)"
_AZURE_RESOURCE = "https://baseprobe.openai.azure.com"

OPENAI = Provider(
    name="openai",
    variables={"OPENAI_BASE_URL": "/v1", "OPENAI_API_BASE": "/v1"},
    keys=("OPENAI_API_KEY",),
    routes=rf"/v1/{_OPENAI_ROUTES}",
)
AZURE = Provider(
    name="azure",
    variables={"AZURE_OPENAI_ENDPOINT": "", "AZURE_OPENAI_BASE_URL": "/openai", "AZURE_API_BASE": ""},
    keys=("AZURE_OPENAI_API_KEY", "AZURE_API_KEY"),
    routes=rf"/openai(/v1)?(/deployments/[^/]+)?/{_OPENAI_ROUTES}",
    scheme="https",
    stock={
        "AZURE_OPENAI_ENDPOINT": _AZURE_RESOURCE,
        "AZURE_API_BASE": _AZURE_RESOURCE,
        "AZURE_ENDPOINT": _AZURE_RESOURCE,
        "AZURE_RESOURCE_NAME": "baseprobe",
    },
)
ANTHROPIC = Provider(
    name="anthropic",
    variables={"ANTHROPIC_BASE_URL": "", "ANTHROPIC_API_BASE": "", "ANTHROPIC_API_URL": ""},
    keys=("ANTHROPIC_API_KEY",),
    routes=r"/v1/(messages|complete)",
)
PROVIDERS = (OPENAI, AZURE, ANTHROPIC)

OTHER_KEYS = (
    "OPENROUTER_API_KEY",
    "AI_GATEWAY_API_KEY",
    "GEMINI_API_KEY",
    "GOOGLE_API_KEY",
    "GROQ_API_KEY",
    "MISTRAL_API_KEY",
    "DEEPSEEK_API_KEY",
    "TOGETHER_API_KEY",
    "COHERE_API_KEY",
    "XAI_API_KEY",
)
"""Keys of providers and routers that have no lever here."""

LOCAL_MODEL_PORTS = (11434, 1234)
"""Where Ollama and LM Studio listen."""

_MODEL_CALL = re.compile(
    r"""(
        /(completions|responses|responses/compact|embeddings|moderations|realtime|rerank)
      | /audio/(speech|transcriptions|translations) | /images/(generations|edits|variations)
      | (^|/v1|/anthropic)/messages | /v1/(complete|messages/batches) | /threads(/[^/]+)?/runs
      | /model/.+/(invoke|invoke-with-response-stream|converse|converse-stream)                   # Bedrock
      | :(generateContent|streamGenerateContent|embedContent|batchEmbedContents)                  # Gemini
      | :(predict|rawPredict|streamRawPredict)                                                    # Vertex
      | /api/(chat|generate|embed)                                                                # Ollama
    )/*$""",
    re.VERBOSE,
)
# A client that appends its route to a base URL with a query string glues the route to the last value.
# A value that is only a route, as in `?api=responses`, merely mentions one.
_ROUTE_IN_QUERY = re.compile(
    r"(?<!=)(?<!=/)(?<!=/v1)(?<!=/v1/)(chat/completions|responses|embeddings|(?<!chat)/completions|/messages)/*($|[?&])"
)
_PROVIDER_HOST = re.compile(
    r"""(^|\.)(
        api\.openai\.com | api\.anthropic\.com
      | (openai|cognitiveservices|services\.ai|inference\.ai|models\.ai)\.azure\.(com|us|cn)
      | api\.cognitive\.microsoft\.com | bedrock(-agent)?-runtime(-fips)?\.[\w-]+\.amazonaws\.com
      | (generativelanguage|([\w-]+-)?aiplatform)\.googleapis\.com
      | openrouter\.ai | ai-gateway\.vercel\.sh | ollama\.com | router\.huggingface\.co
      | api\.(groq\.com|mistral\.ai|deepseek\.com|together\.(xyz|ai)|cohere\.(com|ai)|x\.ai|fireworks\.ai)
    )$""",
    re.VERBOSE,
)


def is_model_call(method: str, target: str) -> bool:
    """Whether a request is for an inference route, whatever its host and path prefix."""
    path, _, query = unquote(target).partition("?")
    if method != "POST":
        return method == "GET" and path.rstrip("/").endswith("/realtime")
    return bool(_MODEL_CALL.search(path) or _ROUTE_IN_QUERY.search(query))


def is_provider_host(host: str) -> bool:
    return _PROVIDER_HOST.search(host.lower().rstrip(".")) is not None
