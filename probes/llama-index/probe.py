from llama_index.core.llms import ChatMessage
from llama_index.llms.openai import OpenAI
from pydantic import BaseModel

MODEL = "gpt-4o-mini"


class Answer(BaseModel):
    answer: str


def get_weather(city: str) -> str:
    """Get the weather in a city."""
    return "Sunny."


def chat(prompt: str, base_url: str | None) -> object:
    return OpenAI(model=MODEL, api_base=base_url).chat([ChatMessage(role="user", content=prompt)])


def stream(prompt: str, base_url: str | None) -> object:
    return list(OpenAI(model=MODEL, api_base=base_url).stream_chat([ChatMessage(role="user", content=prompt)]))


def tools(prompt: str, base_url: str | None) -> object:
    from llama_index.core.tools import FunctionTool

    llm = OpenAI(model=MODEL, api_base=base_url)
    offered = [FunctionTool.from_defaults(get_weather)]
    question = ChatMessage(role="user", content=prompt)
    reply = llm.chat_with_tools(offered, chat_history=[question])
    [call] = llm.get_tool_calls_from_response(reply)
    result = ChatMessage(
        role="tool", content=get_weather(**call.tool_kwargs), additional_kwargs={"tool_call_id": call.tool_id}
    )
    return llm.chat_with_tools(offered, chat_history=[question, reply.message, result])


def structured(prompt: str, base_url: str | None) -> object:
    llm = OpenAI(model=MODEL, api_base=base_url).as_structured_llm(Answer)
    return llm.chat([ChatMessage(role="user", content=prompt)])


def embeddings(prompt: str, base_url: str | None) -> object:
    from llama_index.embeddings.openai import OpenAIEmbedding

    return OpenAIEmbedding(model="text-embedding-3-small", api_base=base_url).get_text_embedding(prompt)


async def agent(prompt: str, base_url: str | None) -> object:
    from llama_index.core.agent.workflow import FunctionAgent

    assistant = FunctionAgent(tools=[get_weather], llm=OpenAI(model=MODEL, api_base=base_url))
    return await assistant.run(prompt)


def anthropic(prompt: str, base_url: str | None) -> object:
    from llama_index.llms.anthropic import Anthropic

    # For an older model it passes a temperature, which the Anthropic SDK no longer accepts.
    return Anthropic(model="claude-sonnet-5", base_url=base_url).chat([ChatMessage(role="user", content=prompt)])
