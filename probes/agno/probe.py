from agno.agent import Agent
from agno.models.openai import OpenAIResponses
from pydantic import BaseModel

MODEL = "gpt-4o-mini"


class Answer(BaseModel):
    answer: str


def get_weather(city: str) -> str:
    """Get the weather in a city."""
    return "Sunny."


def chat(prompt: str, base_url: str | None) -> object:
    return Agent(model=OpenAIResponses(id=MODEL, base_url=base_url)).run(prompt)


def stream(prompt: str, base_url: str | None) -> object:
    return list(Agent(model=OpenAIResponses(id=MODEL, base_url=base_url)).run(prompt, stream=True))


def tools(prompt: str, base_url: str | None) -> object:
    return Agent(model=OpenAIResponses(id=MODEL, base_url=base_url), tools=[get_weather]).run(prompt)


def structured(prompt: str, base_url: str | None) -> object:
    return Agent(model=OpenAIResponses(id=MODEL, base_url=base_url), output_schema=Answer).run(prompt)


def embeddings(prompt: str, base_url: str | None) -> object:
    from agno.knowledge.embedder.openai import OpenAIEmbedder

    return OpenAIEmbedder(base_url=base_url).get_embedding(prompt)


async def agent(prompt: str, base_url: str | None) -> object:
    model = OpenAIResponses(id=MODEL, base_url=base_url)
    return await Agent(model=model, instructions="Report the weather.", tools=[get_weather]).arun(prompt)


def azure(prompt: str, base_url: str | None) -> object:
    from agno.models.azure.openai_chat import AzureOpenAI

    return Agent(model=AzureOpenAI(id=MODEL, azure_endpoint=base_url)).run(prompt)


def anthropic(prompt: str, base_url: str | None) -> object:
    from agno.models.anthropic import Claude

    client_params = {"base_url": base_url} if base_url else None
    return Agent(model=Claude(id="claude-haiku-4-5", client_params=client_params)).run(prompt)
