"""A model client that starts at once, for the programs that the tests of `check` write."""

import json
import os
import urllib.request

PROMPT = 'Résumé of "patient" 4711 🩺:\n\tsee C:\\notes & <more>, 100% + tax'


def post(url, body, **headers):
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    with urllib.request.urlopen(urllib.request.Request(url, data, headers)) as response:
        return json.load(response)


def base(*variables, default="https://api.openai.com/v1"):
    return next((os.environ[name] for name in variables if name in os.environ), default)


def chat(url=None, prompt=PROMPT, key=None, route="/chat/completions", model="gpt-4o-mini"):
    body = {"model": model, "messages": [{"role": "user", "content": prompt}], "input": prompt, "max_tokens": 9}
    key = key or os.environ["OPENAI_API_KEY"]
    return post((url or base("OPENAI_BASE_URL")) + route, body, Authorization=f"Bearer {key}")
