from typing import Any

from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool, set_default_openai_client
from openai import AsyncAzureOpenAI, AsyncOpenAI
from pydantic import BaseModel


class Answer(BaseModel):
    answer: str


@function_tool
def get_weather(city: str) -> str:
    """Get the weather in a city."""
    return "Sunny."


def point_at(base_url: str | None) -> None:
    if base_url:
        set_default_openai_client(AsyncOpenAI(base_url=base_url))


async def chat(prompt: str, base_url: str | None) -> object:
    point_at(base_url)
    return await Runner.run(Agent(name="Assistant"), prompt)


async def stream(prompt: str, base_url: str | None) -> object:
    point_at(base_url)
    return [event async for event in Runner.run_streamed(Agent(name="Assistant"), prompt).stream_events()]


async def tools(prompt: str, base_url: str | None) -> object:
    point_at(base_url)
    return await Runner.run(Agent(name="Assistant", tools=[get_weather]), prompt)


async def structured(prompt: str, base_url: str | None) -> object:
    point_at(base_url)
    return await Runner.run(Agent(name="Assistant", output_type=Answer), prompt)


async def agent(prompt: str, base_url: str | None) -> object:
    point_at(base_url)
    forecaster = Agent(name="Forecaster", instructions="Answer questions about the weather.")
    return await Runner.run(Agent(name="Triage", instructions="Pick a specialist.", handoffs=[forecaster]), prompt)


async def azure(prompt: str, base_url: str | None) -> object:
    endpoint: Any = {"azure_endpoint": base_url} if base_url else {}
    client = AsyncAzureOpenAI(api_version="2024-10-21", **endpoint)
    model = OpenAIChatCompletionsModel(model="gpt-4o-mini", openai_client=client)
    return await Runner.run(Agent(name="Assistant", model=model), prompt)


async def anthropic(prompt: str, base_url: str | None) -> object:
    from agents.extensions.models.litellm_model import LitellmModel

    model = LitellmModel(model="anthropic/claude-sonnet-4-5", base_url=base_url)
    return await Runner.run(Agent(name="Assistant", model=model), prompt)
