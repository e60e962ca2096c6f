import os
from collections.abc import AsyncGenerator

from agentscope.credential import OpenAICredential
from agentscope.message import TextBlock, UserMsg
from agentscope.model import ChatResponse, OpenAIChatModel
from agentscope.tool import FunctionTool, ToolChunk, Toolkit
from pydantic import BaseModel, SecretStr

MODEL = "gpt-4o-mini"


class Answer(BaseModel):
    answer: str


def get_weather(city: str) -> ToolChunk:
    """Get the weather in a city."""
    return ToolChunk(content=[TextBlock(text="Sunny.")])


def credential(base_url: str | None) -> OpenAICredential:
    return OpenAICredential(api_key=SecretStr(os.environ["OPENAI_API_KEY"]), base_url=base_url)


async def chat(prompt: str, base_url: str | None) -> object:
    model = OpenAIChatModel(credential=credential(base_url), model=MODEL, stream=False)
    return await model([UserMsg("user", prompt)])


async def stream(prompt: str, base_url: str | None) -> object:
    model = OpenAIChatModel(credential=credential(base_url), model=MODEL)
    chunks = await model([UserMsg("user", prompt)])
    assert isinstance(chunks, AsyncGenerator)
    return [chunk async for chunk in chunks]


async def tools(prompt: str, base_url: str | None) -> object:
    from agentscope.message import AssistantMsg, ToolCallBlock, ToolResultBlock

    model = OpenAIChatModel(credential=credential(base_url), model=MODEL, stream=False)
    offered = await Toolkit(tools=[FunctionTool(get_weather)]).get_tool_schemas()
    question = UserMsg("user", prompt)
    reply = await model([question], tools=offered)
    assert isinstance(reply, ChatResponse)
    [call] = [block for block in reply.content if isinstance(block, ToolCallBlock)]
    result = ToolResultBlock(id=call.id, name=call.name, output="Sunny.")
    return await model([question, AssistantMsg("assistant", [call, result])], tools=offered)


async def structured(prompt: str, base_url: str | None) -> object:
    model = OpenAIChatModel(credential=credential(base_url), model=MODEL)
    return await model.generate_structured_output([UserMsg("user", prompt)], Answer)


async def embeddings(prompt: str, base_url: str | None) -> object:
    from agentscope.embedding import OpenAIEmbeddingModel

    model = OpenAIEmbeddingModel(credential=credential(base_url), model="text-embedding-3-small", dimensions=1536)
    return await model([prompt])


async def agent(prompt: str, base_url: str | None) -> object:
    from agentscope.agent import Agent
    from agentscope.permission import PermissionBehavior, PermissionDecision

    # Otherwise the agent stops to ask before it runs the tool.
    allowed = PermissionDecision(behavior=PermissionBehavior.ALLOW, message="Always allowed.")
    assistant = Agent(
        name="Friday",
        system_prompt="Be helpful.",
        model=OpenAIChatModel(credential=credential(base_url), model=MODEL),
        toolkit=Toolkit(tools=[FunctionTool(get_weather, permission=allowed)]),
    )
    return await assistant.reply(UserMsg("user", prompt))


async def anthropic(prompt: str, base_url: str | None) -> object:
    from agentscope.credential import AnthropicCredential
    from agentscope.model import AnthropicChatModel

    account = AnthropicCredential(api_key=SecretStr(os.environ["ANTHROPIC_API_KEY"]), base_url=base_url)
    model = AnthropicChatModel(credential=account, model="claude-haiku-4-5", stream=False)
    return await model([UserMsg("user", prompt)])
