from typing import Any

import litellm
from pydantic import BaseModel

MODEL = "openai/gpt-4o-mini"


class Answer(BaseModel):
    answer: str


def complete(model: str, prompt: str, base_url: str | None, **options: Any) -> Any:
    return litellm.completion(model=model, messages=[{"role": "user", "content": prompt}], api_base=base_url, **options)


def chat(prompt: str, base_url: str | None) -> object:
    return complete(MODEL, prompt, base_url)


def stream(prompt: str, base_url: str | None) -> object:
    return list(complete(MODEL, prompt, base_url, stream=True))


def tools(prompt: str, base_url: str | None) -> object:
    parameters = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
    offered = [{"type": "function", "function": {"name": "get_weather", "parameters": parameters}}]
    reply = complete(MODEL, prompt, base_url, tools=offered).choices[0].message
    result = {"role": "tool", "tool_call_id": reply.tool_calls[0].id, "content": "Sunny."}
    messages = [{"role": "user", "content": prompt}, reply, result]
    return litellm.completion(model=MODEL, messages=messages, api_base=base_url, tools=offered)


def structured(prompt: str, base_url: str | None) -> object:
    return complete(MODEL, prompt, base_url, response_format=Answer)


def embeddings(prompt: str, base_url: str | None) -> object:
    return litellm.embedding(model="openai/text-embedding-3-small", input=[prompt], api_base=base_url)


def azure(prompt: str, base_url: str | None) -> object:
    return complete("azure/gpt-4o-mini", prompt, base_url, api_version="2024-10-21")


def anthropic(prompt: str, base_url: str | None) -> object:
    return complete("anthropic/claude-haiku-4-5", prompt, base_url)
