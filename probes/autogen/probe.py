from typing import Any

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_core.models import UserMessage
from autogen_ext.models.openai import AzureOpenAIChatCompletionClient, OpenAIChatCompletionClient
from pydantic import BaseModel

MODEL = "gpt-4o-mini"


class Answer(BaseModel):
    answer: str


def get_weather(city: str) -> str:
    """Get the weather in a city."""
    return "Sunny."


def given(**arguments: str | None) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value}


def client(base_url: str | None) -> OpenAIChatCompletionClient:
    return OpenAIChatCompletionClient(model=MODEL, **given(base_url=base_url))


async def chat(prompt: str, base_url: str | None) -> object:
    return await client(base_url).create([UserMessage(content=prompt, source="user")])


async def stream(prompt: str, base_url: str | None) -> object:
    return [chunk async for chunk in client(base_url).create_stream([UserMessage(content=prompt, source="user")])]


async def tools(prompt: str, base_url: str | None) -> object:
    assistant = AssistantAgent("assistant", client(base_url), tools=[get_weather], reflect_on_tool_use=True)
    return await assistant.run(task=prompt)


async def structured(prompt: str, base_url: str | None) -> object:
    return await client(base_url).create([UserMessage(content=prompt, source="user")], json_output=Answer)


async def agent(prompt: str, base_url: str | None) -> object:
    writer, critic = AssistantAgent("writer", client(base_url)), AssistantAgent("critic", client(base_url))
    return await RoundRobinGroupChat([writer, critic], max_turns=2).run(task=prompt)


async def azure(prompt: str, base_url: str | None) -> object:
    model = AzureOpenAIChatCompletionClient(model=MODEL, api_version="2024-10-21", **given(azure_endpoint=base_url))
    return await model.create([UserMessage(content=prompt, source="user")])


async def anthropic(prompt: str, base_url: str | None) -> object:
    from autogen_ext.models.anthropic import AnthropicChatCompletionClient

    model = AnthropicChatCompletionClient(model="claude-3-7-sonnet-20250219", **given(base_url=base_url))
    return await model.create([UserMessage(content=prompt, source="user")])
