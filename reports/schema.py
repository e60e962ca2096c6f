"""The JSON Schema of results.json, made from the model so that the two can't drift apart."""

from typing import Any

import msgspec

from .results import SCHEMA, Results
from .store import CELL_ID, REPLAY_ID


def json_schema() -> dict[str, Any]:
    schema = msgspec.json.schema(Results)
    models = schema["$defs"]
    models["Results"]["properties"]["schema"] = {"const": SCHEMA}
    models["Cell"]["properties"]["id"]["pattern"] = f"^{CELL_ID.pattern}$"
    models["Replay"]["properties"]["id"]["pattern"] = f"^{REPLAY_ID.pattern}$"
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
