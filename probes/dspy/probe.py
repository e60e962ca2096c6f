from typing import Any

import dspy
from pydantic import BaseModel


class Answer(BaseModel):
    answer: str


class Forecast(dspy.Signature):
    question: str = dspy.InputField()
    forecast: Answer = dspy.OutputField()


def get_weather(city: str) -> str:
    """Get the weather in a city."""
    return "Sunny."


def api_base(base_url: str | None) -> dict[str, Any]:
    return {"api_base": base_url} if base_url else {}


def model(base_url: str | None) -> dspy.LM:
    return dspy.LM("openai/gpt-4o-mini", **api_base(base_url))


def chat(prompt: str, base_url: str | None) -> object:
    return model(base_url)(prompt)


async def stream(prompt: str, base_url: str | None) -> object:
    # The default adapter falls back to this one when a reply lacks its markers, but not in mid-stream.
    with dspy.context(lm=model(base_url), adapter=dspy.JSONAdapter()):
        predict: Any = dspy.streamify(dspy.Predict("question -> answer"))
        return [chunk async for chunk in predict(question=prompt)]


def tools(prompt: str, base_url: str | None) -> object:
    signature: Any = "question -> answer"
    with dspy.context(lm=model(base_url)):
        return dspy.ReAct(signature, tools=[get_weather])(question=prompt)


def structured(prompt: str, base_url: str | None) -> object:
    with dspy.context(lm=model(base_url)):
        return dspy.Predict(Forecast)(question=prompt)


def embeddings(prompt: str, base_url: str | None) -> object:
    return dspy.Embedder("openai/text-embedding-3-small", **api_base(base_url))(prompt)


def agent(prompt: str, base_url: str | None) -> object:
    with dspy.context(lm=model(base_url)):
        return dspy.ChainOfThought("question -> answer")(question=prompt)


def azure(prompt: str, base_url: str | None) -> object:
    return dspy.LM("azure/gpt-4o-mini", **api_base(base_url))(prompt)


def anthropic(prompt: str, base_url: str | None) -> object:
    if base_url and hasattr(dspy, "lm15"):
        base_url += "/v1"  # DSPy's own client wants the version in the URL. LiteLLM, which it replaced, did not.
    return dspy.LM("anthropic/claude-sonnet-4-5", **api_base(base_url))(prompt)
