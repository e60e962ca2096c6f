from typing import Any

from smolagents import AzureOpenAIServerModel, CodeAgent, LiteLLMModel, OpenAIServerModel, ToolCallingAgent, tool

MODEL = "gpt-4o-mini"


@tool
def get_weather(city: str) -> str:
    """Get the weather in a city.

    Args:
        city: The name of the city.
    """
    return "Sunny."


def messages(prompt: str) -> Any:
    return [{"role": "user", "content": [{"type": "text", "text": prompt}]}]


def chat(prompt: str, base_url: str | None) -> object:
    return OpenAIServerModel(model_id=MODEL, api_base=base_url)(messages(prompt))


def stream(prompt: str, base_url: str | None) -> object:
    return list(OpenAIServerModel(model_id=MODEL, api_base=base_url).generate_stream(messages(prompt)))


def tools(prompt: str, base_url: str | None) -> object:
    return ToolCallingAgent(tools=[get_weather], model=OpenAIServerModel(model_id=MODEL, api_base=base_url)).run(prompt)


def structured(prompt: str, base_url: str | None) -> object:
    schema = {"type": "object", "properties": {"answer": {"type": "string"}}, "required": ["answer"]}
    wanted: Any = {"type": "json_schema", "json_schema": {"name": "Answer", "schema": schema}}
    return OpenAIServerModel(model_id=MODEL, api_base=base_url).generate(messages(prompt), response_format=wanted)


def agent(prompt: str, base_url: str | None) -> object:
    return CodeAgent(tools=[get_weather], model=OpenAIServerModel(model_id=MODEL, api_base=base_url)).run(prompt)


def azure(prompt: str, base_url: str | None) -> object:
    return AzureOpenAIServerModel(model_id=MODEL, azure_endpoint=base_url, api_version="2024-10-21")(messages(prompt))


def anthropic(prompt: str, base_url: str | None) -> object:
    import litellm  # noqa: F401  (LiteLLMModel would import it anyway, but in each cell and not once.)

    return LiteLLMModel(model_id="anthropic/claude-sonnet-4-5", api_base=base_url)(messages(prompt))
