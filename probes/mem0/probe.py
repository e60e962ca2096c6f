import os
import tempfile
from typing import Any

from mem0 import Memory


def memory(provider: str, config: dict[str, Any]) -> Memory:
    # The default store is /tmp/qdrant, which admits one process at a time and may hold someone's memories.
    store = {"provider": "qdrant", "config": {"path": tempfile.mkdtemp()}}
    llm = {"provider": provider, "config": {"model": "gpt-4o-mini", **config}}
    embedder = {"provider": provider, "config": {"model": "text-embedding-3-small", **config}}
    return Memory.from_config({"llm": llm, "embedder": embedder, "vector_store": store})


def openai_memory(base_url: str | None) -> Memory:
    return memory("openai", {"openai_base_url": base_url} if base_url else {})


def chat(prompt: str, base_url: str | None) -> object:
    return openai_memory(base_url).add([{"role": "user", "content": prompt}], user_id="alice")


def embeddings(prompt: str, base_url: str | None) -> object:
    return openai_memory(base_url).add([{"role": "user", "content": prompt}], user_id="alice", infer=False)


def azure(prompt: str, base_url: str | None) -> object:
    # mem0 has its own names for the key's variable, and without a key it looks for a cloud identity.
    client = {"api_key": os.environ["AZURE_OPENAI_API_KEY"], "api_version": "2024-10-21"}
    config = {"azure_kwargs": client | ({"azure_endpoint": base_url} if base_url else {})}
    return memory("azure_openai", config).add([{"role": "user", "content": prompt}], user_id="alice")


def anthropic(prompt: str, base_url: str | None) -> object:
    from mem0.utils.factory import LlmFactory

    # Anthropic has no embedder, so a whole Memory would call another provider too.
    llm = LlmFactory.create("anthropic", {"anthropic_base_url": base_url} if base_url else {})
    return llm.generate_response([{"role": "user", "content": prompt}])
