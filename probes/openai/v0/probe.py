import os
from typing import Any

import openai

MODEL = "gpt-4o-mini"


def chat(prompt: str, base_url: str | None) -> object:
    messages = [{"role": "user", "content": prompt}]
    return openai.ChatCompletion.create(model=MODEL, messages=messages, api_base=base_url)


def stream(prompt: str, base_url: str | None) -> object:
    messages = [{"role": "user", "content": prompt}]
    return list(openai.ChatCompletion.create(model=MODEL, messages=messages, api_base=base_url, stream=True))


def tools(prompt: str, base_url: str | None) -> object:
    parameters = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
    offered = [{"type": "function", "function": {"name": "get_weather", "parameters": parameters}}]
    messages: Any = [{"role": "user", "content": prompt}]
    answer: Any = openai.ChatCompletion.create(model=MODEL, messages=messages, api_base=base_url, tools=offered)
    reply = answer.choices[0].message
    messages += [reply, {"role": "tool", "tool_call_id": reply.tool_calls[0].id, "content": "Sunny."}]
    return openai.ChatCompletion.create(model=MODEL, messages=messages, api_base=base_url, tools=offered)


def embeddings(prompt: str, base_url: str | None) -> object:
    return openai.Embedding.create(model="text-embedding-3-small", input=prompt, api_base=base_url)


def azure(prompt: str, base_url: str | None) -> object:
    return openai.ChatCompletion.create(
        engine=MODEL,
        messages=[{"role": "user", "content": prompt}],
        api_type="azure",
        api_version="2024-10-21",
        api_key=os.environ["AZURE_OPENAI_API_KEY"],
        api_base=base_url,
    )
