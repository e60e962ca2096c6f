from agent_framework import Agent, Message
from agent_framework.openai import OpenAIChatClient
from pydantic import BaseModel

MODEL = "gpt-4o-mini"


class Answer(BaseModel):
    answer: str


def get_weather(city: str) -> str:
    """Get the weather in a city."""
    return "Sunny."


async def chat(prompt: str, base_url: str | None) -> object:
    return await OpenAIChatClient(model=MODEL, base_url=base_url).get_response([Message("user", [prompt])])


async def stream(prompt: str, base_url: str | None) -> object:
    client = OpenAIChatClient(model=MODEL, base_url=base_url)
    return [update async for update in client.get_response([Message("user", [prompt])], stream=True)]


async def tools(prompt: str, base_url: str | None) -> object:
    client = OpenAIChatClient(model=MODEL, base_url=base_url)
    return await client.get_response([Message("user", [prompt])], options={"tools": [get_weather]})


async def structured(prompt: str, base_url: str | None) -> object:
    client = OpenAIChatClient(model=MODEL, base_url=base_url)
    return await client.get_response([Message("user", [prompt])], options={"response_format": Answer})


async def embeddings(prompt: str, base_url: str | None) -> object:
    from agent_framework.openai import OpenAIEmbeddingClient

    return await OpenAIEmbeddingClient(model="text-embedding-3-small", base_url=base_url).get_embeddings([prompt])


async def agent(prompt: str, base_url: str | None) -> object:
    return await Agent(client=OpenAIChatClient(model=MODEL, base_url=base_url), tools=[get_weather]).run(prompt)


async def azure(prompt: str, base_url: str | None) -> object:
    return await OpenAIChatClient(model=MODEL, azure_endpoint=base_url).get_response([Message("user", [prompt])])


async def anthropic(prompt: str, base_url: str | None) -> object:
    from agent_framework.anthropic import AnthropicClient

    return await AnthropicClient(model="claude-haiku-4-5", base_url=base_url).get_response([Message("user", [prompt])])
