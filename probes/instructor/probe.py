from typing import Any

import instructor
from pydantic import BaseModel

MODEL = "gpt-4o-mini"


class Answer(BaseModel):
    answer: str


def client_for(base_url: str | None) -> instructor.Instructor:
    options: Any = {"base_url": base_url} if base_url else {}
    return instructor.from_provider(f"openai/{MODEL}", async_client=False, **options)


def chat(prompt: str, base_url: str | None) -> object:
    return client_for(base_url).create(response_model=None, messages=[{"role": "user", "content": prompt}])


def stream(prompt: str, base_url: str | None) -> object:
    client = client_for(base_url)
    return list(client.create_partial(response_model=Answer, messages=[{"role": "user", "content": prompt}]))


def structured(prompt: str, base_url: str | None) -> object:
    return client_for(base_url).create(response_model=Answer, messages=[{"role": "user", "content": prompt}])


def azure(prompt: str, base_url: str | None) -> object:
    options: Any = {"azure_endpoint": base_url} if base_url else {}
    client = instructor.from_provider(f"azure_openai/{MODEL}", async_client=False, **options)
    return client.create(response_model=Answer, messages=[{"role": "user", "content": prompt}])


def anthropic(prompt: str, base_url: str | None) -> object:
    from anthropic import Anthropic

    if base_url:
        client = instructor.from_anthropic(Anthropic(base_url=base_url), model="claude-haiku-4-5", max_tokens=1024)
    else:
        client = instructor.from_provider("anthropic/claude-haiku-4-5")
    return client.create(response_model=Answer, messages=[{"role": "user", "content": prompt}])
