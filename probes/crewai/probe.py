from typing import Any

from crewai import LLM, Agent, Crew, Task
from crewai.tools import tool
from pydantic import BaseModel

MODEL = "openai/gpt-4o-mini"


class Answer(BaseModel):
    answer: str


@tool("get_weather")
def get_weather(city: str) -> str:
    """Get the weather in a city."""
    return "Sunny."


def forecaster(base_url: str | None, **options: Any) -> Agent:
    llm: Any = {"llm": LLM(model=MODEL, base_url=base_url)} if base_url else {}
    return Agent(role="Forecaster", goal="Report the weather.", backstory="You know the weather.", **llm, **options)


def chat(prompt: str, base_url: str | None) -> object:
    return LLM(model=MODEL, base_url=base_url).call(prompt)


def stream(prompt: str, base_url: str | None) -> object:
    return LLM(model=MODEL, base_url=base_url, stream=True).call(prompt)


def tools(prompt: str, base_url: str | None) -> object:
    return forecaster(base_url, tools=[get_weather]).kickoff(prompt)


def structured(prompt: str, base_url: str | None) -> object:
    return LLM(model=MODEL, base_url=base_url, response_format=Answer).call(prompt)


def embeddings(prompt: str, base_url: str | None) -> object:
    from crewai.rag.embeddings.factory import build_embedder

    embedder: Any = {"provider": "openai", "config": {"api_base": base_url} if base_url else {}}
    return build_embedder(embedder)([prompt])


def agent(prompt: str, base_url: str | None) -> object:
    member = forecaster(base_url)
    task = Task(description=prompt, expected_output="One sentence.", agent=member)
    return Crew(agents=[member], tasks=[task]).kickoff()


def azure(prompt: str, base_url: str | None) -> object:
    endpoint: Any = {"endpoint": f"{base_url}/openai/deployments/gpt-4o-mini"} if base_url else {}
    return LLM(model="azure/gpt-4o-mini", **endpoint).call(prompt)


def anthropic(prompt: str, base_url: str | None) -> object:
    return LLM(model="anthropic/claude-sonnet-4-5", base_url=base_url).call(prompt)
