from haystack.components.generators.chat import OpenAIChatGenerator
from haystack.dataclasses import ChatMessage, StreamingChunk
from pydantic import BaseModel

MODEL = "gpt-4o-mini"


class Answer(BaseModel):
    answer: str


def get_weather(city: str) -> str:
    """Get the weather in a city."""
    return "Sunny."


def chat(prompt: str, base_url: str | None) -> object:
    return OpenAIChatGenerator(model=MODEL, api_base_url=base_url).run([ChatMessage.from_user(prompt)])


def stream(prompt: str, base_url: str | None) -> object:
    chunks: list[StreamingChunk] = []
    generator = OpenAIChatGenerator(model=MODEL, api_base_url=base_url, streaming_callback=chunks.append)
    generator.run([ChatMessage.from_user(prompt)])
    return chunks


def tools(prompt: str, base_url: str | None) -> object:
    from haystack.tools.from_function import create_tool_from_function

    weather = create_tool_from_function(get_weather)
    generator = OpenAIChatGenerator(model=MODEL, api_base_url=base_url, tools=[weather])
    question = ChatMessage.from_user(prompt)
    reply = generator.run([question])["replies"][0]
    call = reply.tool_calls[0]
    return generator.run([question, reply, ChatMessage.from_tool(weather.invoke(**call.arguments), origin=call)])


def structured(prompt: str, base_url: str | None) -> object:
    generator = OpenAIChatGenerator(model=MODEL, api_base_url=base_url, generation_kwargs={"response_format": Answer})
    return generator.run([ChatMessage.from_user(prompt)])


def embeddings(prompt: str, base_url: str | None) -> object:
    from haystack.components.embedders import OpenAITextEmbedder

    return OpenAITextEmbedder(model="text-embedding-3-small", api_base_url=base_url).run(prompt)


def agent(prompt: str, base_url: str | None) -> object:
    from haystack import Pipeline
    from haystack.components.agents import Agent
    from haystack.tools.from_function import create_tool_from_function

    generator = OpenAIChatGenerator(model=MODEL, api_base_url=base_url)
    pipeline = Pipeline()
    pipeline.add_component("agent", Agent(chat_generator=generator, tools=[create_tool_from_function(get_weather)]))
    return pipeline.run({"agent": {"messages": [ChatMessage.from_user(prompt)]}})


def azure(prompt: str, base_url: str | None) -> object:
    from haystack.components.generators.chat import AzureOpenAIChatGenerator

    generator = AzureOpenAIChatGenerator(azure_endpoint=base_url, azure_deployment=MODEL)
    return generator.run([ChatMessage.from_user(prompt)])


def anthropic(prompt: str, base_url: str | None) -> object:
    from haystack_integrations.components.generators.anthropic import AnthropicChatGenerator

    return AnthropicChatGenerator(model="claude-haiku-4-5").run([ChatMessage.from_user(prompt)])
