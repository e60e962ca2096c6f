from pydantic import BaseModel
from strands import Agent, tool
from strands.models.openai import OpenAIModel


class Answer(BaseModel):
    answer: str


@tool
def get_weather(city: str) -> str:
    """Get the weather in a city."""
    return "Sunny."


def model(base_url: str | None) -> OpenAIModel:
    return OpenAIModel(client_args={"base_url": base_url} if base_url else None, model_id="gpt-4o-mini")


def chat(prompt: str, base_url: str | None) -> object:
    return Agent(model=model(base_url))(prompt)


async def stream(prompt: str, base_url: str | None) -> object:
    return [event async for event in Agent(model=model(base_url)).stream_async(prompt)]


def tools(prompt: str, base_url: str | None) -> object:
    return Agent(model=model(base_url), tools=[get_weather])(prompt)


def structured(prompt: str, base_url: str | None) -> object:
    return Agent(model=model(base_url))(prompt, structured_output_model=Answer)


async def agent(prompt: str, base_url: str | None) -> object:
    forecaster = Agent(model=model(base_url), system_prompt="Report the weather.", tools=[get_weather])
    return await forecaster.invoke_async(prompt)


def anthropic(prompt: str, base_url: str | None) -> object:
    from strands.models.anthropic import AnthropicModel

    client_args = {"base_url": base_url} if base_url else None
    return Agent(model=AnthropicModel(client_args=client_args, model_id="claude-haiku-4-5", max_tokens=1024))(prompt)
