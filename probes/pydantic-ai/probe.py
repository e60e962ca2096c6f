from pydantic import BaseModel
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

MODEL = "gpt-4o-mini"


class Answer(BaseModel):
    answer: str


def get_weather(city: str) -> str:
    """Get the weather in a city."""
    return "Sunny."


def model(base_url: str | None) -> OpenAIChatModel | str:
    return OpenAIChatModel(MODEL, provider=OpenAIProvider(base_url=base_url)) if base_url else f"openai:{MODEL}"


async def chat(prompt: str, base_url: str | None) -> object:
    return await Agent(model(base_url)).run(prompt)


async def stream(prompt: str, base_url: str | None) -> object:
    async with Agent(model(base_url)).run_stream(prompt) as response:
        # By default, chunks are grouped by when they arrive.
        return [text async for text in response.stream_text(debounce_by=None)]


async def tools(prompt: str, base_url: str | None) -> object:
    return await Agent(model(base_url), tools=[get_weather]).run(prompt)


async def structured(prompt: str, base_url: str | None) -> object:
    return await Agent(model(base_url), output_type=Answer).run(prompt)


async def embeddings(prompt: str, base_url: str | None) -> object:
    from pydantic_ai import Embedder
    from pydantic_ai.embeddings.openai import OpenAIEmbeddingModel

    name = "text-embedding-3-small"
    chosen = OpenAIEmbeddingModel(name, provider=OpenAIProvider(base_url=base_url)) if base_url else f"openai:{name}"
    return await Embedder(chosen).embed_query(prompt)


async def agent(prompt: str, base_url: str | None) -> object:
    forecaster = Agent(model(base_url), instructions="Report the weather.", tools=[get_weather], output_type=Answer)
    return await forecaster.run(prompt)


async def azure(prompt: str, base_url: str | None) -> object:
    from pydantic_ai.providers.azure import AzureProvider

    provider = AzureProvider(azure_endpoint=base_url, api_version="2024-10-21")
    return await Agent(OpenAIChatModel(MODEL, provider=provider)).run(prompt)


async def anthropic(prompt: str, base_url: str | None) -> object:
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    name = "claude-sonnet-4-5"
    chosen = AnthropicModel(name, provider=AnthropicProvider(base_url=base_url)) if base_url else f"anthropic:{name}"
    return await Agent(chosen).run(prompt)
