from typing import Any

from openai import AzureOpenAI, OpenAI
from pydantic import BaseModel

MODEL = "gpt-4o-mini"


class Answer(BaseModel):
    answer: str


def chat(prompt: str, base_url: str | None) -> object:
    client = OpenAI(base_url=base_url)
    return client.chat.completions.create(model=MODEL, messages=[{"role": "user", "content": prompt}])


def stream(prompt: str, base_url: str | None) -> object:
    client = OpenAI(base_url=base_url)
    return list(
        client.chat.completions.create(model=MODEL, messages=[{"role": "user", "content": prompt}], stream=True)
    )


def tools(prompt: str, base_url: str | None) -> object:
    client = OpenAI(base_url=base_url)
    parameters = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
    offered: Any = [{"type": "function", "function": {"name": "get_weather", "parameters": parameters}}]
    messages: Any = [{"role": "user", "content": prompt}]
    reply = client.chat.completions.create(model=MODEL, messages=messages, tools=offered).choices[0].message
    assert reply.tool_calls
    messages += [reply, {"role": "tool", "tool_call_id": reply.tool_calls[0].id, "content": "Sunny."}]
    return client.chat.completions.create(model=MODEL, messages=messages, tools=offered)


def structured(prompt: str, base_url: str | None) -> object:
    client = OpenAI(base_url=base_url)
    return client.chat.completions.parse(
        model=MODEL, messages=[{"role": "user", "content": prompt}], response_format=Answer
    )


def embeddings(prompt: str, base_url: str | None) -> object:
    return OpenAI(base_url=base_url).embeddings.create(model="text-embedding-3-small", input=prompt)


def azure(prompt: str, base_url: str | None) -> object:
    endpoint: Any = {"azure_endpoint": base_url} if base_url else {}
    client = AzureOpenAI(api_version="2024-10-21", **endpoint)
    return client.chat.completions.create(model=MODEL, messages=[{"role": "user", "content": prompt}])
