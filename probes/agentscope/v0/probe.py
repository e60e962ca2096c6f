from typing import Any

import agentscope
from agentscope.agents import DialogAgent
from agentscope.message import Msg

MODEL = "gpt-4o-mini"


def argument(base_url: str | None) -> dict[str, Any]:
    return {"base_url": base_url} if base_url else {}


def assistant(**config: Any) -> Any:
    # An agent is the one way from a config to its model that all of these releases have.
    agentscope.init(model_configs=[{"config_name": "main", **config}])
    return DialogAgent(name="Friday", sys_prompt="Be helpful.", model_config_name="main")


def chatting(base_url: str | None) -> Any:
    return assistant(model_type="openai_chat", model_name=MODEL, client_args=argument(base_url))


def chat(prompt: str, base_url: str | None) -> object:
    return chatting(base_url).model([{"role": "user", "content": prompt}])


def stream(prompt: str, base_url: str | None) -> object:
    return list(chatting(base_url).model([{"role": "user", "content": prompt}], stream=True).stream)


def tools(prompt: str, base_url: str | None) -> object:
    model = chatting(base_url).model
    parameters = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
    offered = [{"type": "function", "function": {"name": "get_weather", "parameters": parameters}}]
    question = {"role": "user", "content": prompt}
    reply = model([question], tools=offered).raw["choices"][0]["message"]
    result = {"role": "tool", "tool_call_id": reply["tool_calls"][0]["id"], "content": "Sunny."}
    return model([question, reply, result], tools=offered)


def embeddings(prompt: str, base_url: str | None) -> object:
    name = "text-embedding-3-small"
    return assistant(model_type="openai_embedding", model_name=name, client_args=argument(base_url)).model([prompt])


def agent(prompt: str, base_url: str | None) -> object:
    return chatting(base_url)(Msg("user", prompt, role="user"))


def anthropic(prompt: str, base_url: str | None) -> object:
    claude = assistant(model_type="anthropic_chat", model_name="claude-haiku-4-5", client_kwargs=argument(base_url))
    return claude.model([{"role": "user", "content": prompt}])
