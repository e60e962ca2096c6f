import os
from typing import Any

from agentscope.message import Msg, TextBlock, ToolResultBlock
from agentscope.model import OpenAIChatModel
from pydantic import BaseModel

MODEL = "gpt-4o-mini"


class Answer(BaseModel):
    answer: str


def argument(base_url: str | None) -> dict[str, Any]:
    return {"base_url": base_url} if base_url else {}


def model(base_url: str | None, *, stream: bool = False) -> Any:
    # Later releases call it client_kwargs, and still take this name.
    return OpenAIChatModel(model_name=MODEL, stream=stream, client_args=argument(base_url))


def toolkit() -> Any:
    from agentscope.tool import Toolkit, ToolResponse

    def get_weather(city: str) -> ToolResponse:
        """Get the weather in a city."""
        return ToolResponse(content=[TextBlock(type="text", text="Sunny.")])

    offered = Toolkit()
    offered.register_tool_function(get_weather)
    return offered


async def chat(prompt: str, base_url: str | None) -> object:
    return await model(base_url)([{"role": "user", "content": prompt}])


async def stream(prompt: str, base_url: str | None) -> object:
    return [chunk async for chunk in await model(base_url, stream=True)([{"role": "user", "content": prompt}])]


async def tools(prompt: str, base_url: str | None) -> object:
    from agentscope.formatter import OpenAIChatFormatter

    ask, offered, formatter = model(base_url), toolkit().get_json_schemas(), OpenAIChatFormatter()
    messages = [Msg("user", prompt, "user")]
    reply = await ask(await formatter.format(messages), tools=offered)
    [call] = [block for block in reply.content if block["type"] == "tool_use"]
    result = ToolResultBlock(type="tool_result", id=call["id"], name=call["name"], output="Sunny.")
    messages += [Msg("assistant", [call], "assistant"), Msg("system", [result], "system")]
    return await ask(await formatter.format(messages), tools=offered)


async def structured(prompt: str, base_url: str | None) -> object:
    return await model(base_url)([{"role": "user", "content": prompt}], structured_model=Answer)


async def embeddings(prompt: str, base_url: str | None) -> object:
    from agentscope.embedding import OpenAITextEmbedding

    embedder = OpenAITextEmbedding(os.environ["OPENAI_API_KEY"], "text-embedding-3-small", **argument(base_url))
    return await embedder([prompt])


async def agent(prompt: str, base_url: str | None) -> object:
    from agentscope.agent import ReActAgent
    from agentscope.formatter import OpenAIChatFormatter

    assistant = ReActAgent("Friday", "Be helpful.", model(base_url, stream=True), OpenAIChatFormatter(), toolkit())
    return await assistant(Msg("user", prompt, "user"))


async def anthropic(prompt: str, base_url: str | None) -> object:
    from agentscope.model import AnthropicChatModel

    claude = AnthropicChatModel(model_name="claude-haiku-4-5", stream=False, client_args=argument(base_url))
    return await claude([{"role": "user", "content": prompt}])
