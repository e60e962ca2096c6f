from openai import AsyncOpenAI
from pydantic import BaseModel
from semantic_kernel import Kernel
from semantic_kernel.connectors.ai.open_ai import OpenAIChatCompletion, OpenAIChatPromptExecutionSettings
from semantic_kernel.contents import ChatHistory

MODEL = "gpt-4o-mini"


class Answer(BaseModel):
    answer: str


def client(base_url: str | None) -> AsyncOpenAI | None:
    # The OpenAI services take no URL, only a whole client. Given None, they build their own.
    return AsyncOpenAI(base_url=base_url) if base_url else None


def service(base_url: str | None) -> OpenAIChatCompletion:
    return OpenAIChatCompletion(ai_model_id=MODEL, async_client=client(base_url))


def history(prompt: str) -> ChatHistory:
    messages = ChatHistory()
    messages.add_user_message(prompt)
    return messages


async def chat(prompt: str, base_url: str | None) -> object:
    return await service(base_url).get_chat_message_contents(history(prompt), OpenAIChatPromptExecutionSettings())


async def stream(prompt: str, base_url: str | None) -> object:
    chunks = service(base_url).get_streaming_chat_message_contents(history(prompt), OpenAIChatPromptExecutionSettings())
    return [chunk async for chunk in chunks]


async def tools(prompt: str, base_url: str | None) -> object:
    from semantic_kernel.connectors.ai.function_choice_behavior import FunctionChoiceBehavior
    from semantic_kernel.functions import kernel_function

    class Weather:
        @kernel_function(description="Get the weather in a city.")
        def get_weather(self, city: str) -> str:
            return "Sunny."

    kernel = Kernel()
    kernel.add_plugin(Weather(), plugin_name="weather")
    settings = OpenAIChatPromptExecutionSettings(function_choice_behavior=FunctionChoiceBehavior.Auto())
    return await service(base_url).get_chat_message_contents(history(prompt), settings, kernel=kernel)


async def structured(prompt: str, base_url: str | None) -> object:
    settings = OpenAIChatPromptExecutionSettings(response_format=Answer)
    return await service(base_url).get_chat_message_contents(history(prompt), settings)


async def embeddings(prompt: str, base_url: str | None) -> object:
    from semantic_kernel.connectors.ai.open_ai import OpenAITextEmbedding

    embedder = OpenAITextEmbedding(ai_model_id="text-embedding-3-small", async_client=client(base_url))
    return await embedder.generate_embeddings([prompt])


async def agent(prompt: str, base_url: str | None) -> object:
    from semantic_kernel.agents import ChatCompletionAgent

    assistant = ChatCompletionAgent(service=service(base_url), name="Assistant", instructions="Be helpful.")
    return await assistant.get_response(messages=prompt)


async def azure(prompt: str, base_url: str | None) -> object:
    from semantic_kernel.connectors.ai.open_ai import AzureChatCompletion, AzureChatPromptExecutionSettings

    connector = AzureChatCompletion(deployment_name=MODEL, endpoint=base_url)
    return await connector.get_chat_message_contents(history(prompt), AzureChatPromptExecutionSettings())


async def anthropic(prompt: str, base_url: str | None) -> object:
    from anthropic import AsyncAnthropic
    from semantic_kernel.connectors.ai.anthropic import AnthropicChatCompletion, AnthropicChatPromptExecutionSettings

    async_client = AsyncAnthropic(base_url=base_url) if base_url else None
    connector = AnthropicChatCompletion(ai_model_id="claude-haiku-4-5", async_client=async_client)
    return await connector.get_chat_message_contents(history(prompt), AnthropicChatPromptExecutionSettings())
