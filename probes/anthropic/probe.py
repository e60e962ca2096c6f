from anthropic import Anthropic


def anthropic(prompt: str, base_url: str | None) -> object:
    client = Anthropic(base_url=base_url)
    return client.messages.create(
        model="claude-haiku-4-5", max_tokens=1024, messages=[{"role": "user", "content": prompt}]
    )
