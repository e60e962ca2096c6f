from typing import Any

from langchain_openai import ChatOpenAI
from pydantic import BaseModel

MODEL = "gpt-4o-mini"
EMBEDDING_MODEL = "text-embedding-3-small"


class Answer(BaseModel):
    answer: str


def get_weather(city: str) -> str:
    """Get the weather in a city."""
    return "Sunny."


def argument(name: str, base_url: str | None) -> dict[str, Any]:
    # In some classes an explicit None replaces the default that is read from the environment.
    return {name: base_url} if base_url else {}


def model(base_url: str | None) -> ChatOpenAI:
    return ChatOpenAI(model=MODEL, **argument("base_url", base_url))


def chat(prompt: str, base_url: str | None) -> object:
    return model(base_url).invoke(prompt)


def stream(prompt: str, base_url: str | None) -> object:
    return list(model(base_url).stream(prompt))


def tools(prompt: str, base_url: str | None) -> object:
    from langchain_core.messages import HumanMessage, ToolMessage

    bound = model(base_url).bind_tools([get_weather])
    question = HumanMessage(prompt)
    reply = bound.invoke([question])
    [call] = reply.tool_calls
    return bound.invoke([question, reply, ToolMessage(get_weather(**call["args"]), tool_call_id=call["id"])])


def structured(prompt: str, base_url: str | None) -> object:
    return model(base_url).with_structured_output(Answer).invoke(prompt)


def embeddings_default(prompt: str, base_url: str | None) -> object:
    from langchain_openai import OpenAIEmbeddings

    return OpenAIEmbeddings(model=EMBEDDING_MODEL, **argument("base_url", base_url)).embed_query(prompt)


def embeddings(prompt: str, base_url: str | None) -> object:
    from langchain_openai import OpenAIEmbeddings

    embedder = OpenAIEmbeddings(
        model=EMBEDDING_MODEL, check_embedding_ctx_length=False, **argument("base_url", base_url)
    )
    return embedder.embed_query(prompt)


def agent(prompt: str, base_url: str | None) -> object:
    from langchain.agents import create_agent

    # A model's name is what the docs lead with. To give it a URL, they build the model.
    assistant = create_agent(model(base_url) if base_url else f"openai:{MODEL}", tools=[get_weather])
    return assistant.invoke({"messages": [{"role": "user", "content": prompt}]})


def azure(prompt: str, base_url: str | None) -> object:
    from langchain_openai import AzureChatOpenAI

    endpoint = argument("azure_endpoint", base_url)
    return AzureChatOpenAI(azure_deployment=MODEL, api_version="2024-10-21", **endpoint).invoke(prompt)


def anthropic(prompt: str, base_url: str | None) -> object:
    from langchain_anthropic import ChatAnthropic

    return ChatAnthropic(model_name="claude-haiku-4-5", **argument("base_url", base_url)).invoke(prompt)
