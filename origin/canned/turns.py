"""What the canned model says next, whatever the provider. The rules are chosen to end every agent's loop."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from .instances import instance
from .wire import Json, Refused, to_json

TEXT = "This is a canned answer."
ANY_JSON: Json = {"properties": {"answer": {"const": TEXT}}, "required": ["answer"]}
"""The schema for a request that wants JSON and gives none."""
CALL_MARK = "canned"
"""Begins each tool call's id, after the provider's prefix."""

_OWN_CALL_ID = re.compile(rf"_{CALL_MARK}[0-9a-f]{{20}}")
_FINISHING = re.compile(
    r"final_?(answer|result|output|response)|generate_?(response|structured_?output)|structured_?output"
    r"|^(finish|done|submit|terminate|attempt_completion|task_complete)$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Tool:
    name: str
    schema: Json | None


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: Json


@dataclass(frozen=True)
class Said:
    """An earlier message from the model or from a tool."""

    content: object = None
    calls: Sequence[str] = ()
    is_result: bool = False

    @property
    def is_tool_use(self) -> bool:
        # Some frameworks retell a call as plain text, with its id.
        return self.is_result or bool(self.calls) or _OWN_CALL_ID.search(to_json(self.content)) is not None


def reply(
    history: Sequence[Said] = (),
    tools: Sequence[Tool] = (),
    *,
    mode: str = "auto",
    named: str | None = None,
    schema: Json | None = None,
    asked: bytes = b"",
) -> str | ToolCall:
    """Text, which fits `schema` if there is one, or a call.

    `mode` is "auto", "none" or "required". `asked` is the request's body, for a prompt that spells out a format.
    """
    tool = _named(tools, named) if named else _choose(history, tools, mode)
    if tool is None:
        return _text(asked) if schema is None else to_json(instance(schema))
    arguments: Any = instance({**(tool.schema or {}), "type": "object"})
    return ToolCall(tool.name, arguments)


def _text(asked: bytes) -> str:
    """Without tools or a schema, an agent's prompt says how to finish, and other text makes it ask again."""
    if b"final_answer(" in asked and (b"<code>" in asked or b"```py" in asked):
        return f'Thought: I can answer.\nCode:\n```py\nfinal_answer("{TEXT}")\n```'
    names_the_field = b'\\"answer\\"' in asked or b"'answer'" in asked
    text = to_json({"answer": TEXT}) if names_the_field and b"json" in asked.lower() else TEXT
    return f"Thought: I can answer.\nFinal Answer: {text}" if b"\\nFinal Answer:" in asked else text


def _named(tools: Sequence[Tool], name: str) -> Tool:
    for tool in tools:
        if tool.name == name:
            return tool
    raise Refused("the chosen tool is not among those offered.")


def _choose(history: Sequence[Said], tools: Sequence[Tool], mode: str) -> Tool | None:
    if mode == "none" or not tools:
        return None
    finishing = next((tool for tool in tools if _FINISHING.search(tool.name)), None)
    own = [tool for tool in tools if not _FINISHING.search(tool.name)]
    # User messages after a result start no new turn: frameworks add their own there, to urge the model on.
    if own and not (history and history[-1].is_tool_use):
        return own[0]
    # Text may be refused while a finishing tool is on offer, and the request doesn't say. The tool never is.
    if finishing or mode != "required":
        return finishing
    # The way out has a name of the user's choosing, then. Frameworks list it last.
    called = {name for said in history for name in said.calls}
    return next((tool for tool in reversed(own) if tool.name not in called), own[-1])
