"""Reading the HOST:PORT of `--allow`."""

import re

from ..origin.resolver import is_address
from ..reports.text import printable, shortened
from .errors import BadInput

_ENDPOINT = re.compile(r"(?:\[(?P<address>[^\]]+)\]|(?P<name>[\w-][\w.-]{0,252})):(?P<port>[0-9]{1,5})", re.ASCII)


def parse_endpoint(text: str) -> tuple[str, int]:
    """The host, in lower case and without brackets, and the port."""
    found = _ENDPOINT.fullmatch(text.strip())
    has_host = found and (found["name"] or (":" in found["address"] and is_address(found["address"])))
    if found and has_host and 1 <= int(found["port"]) <= 65535:
        return (found["name"] or found["address"]).lower(), int(found["port"])
    # A connection string may hold a password.
    given = "a URL" if re.search(r"[@/=]", text) else f'"{shortened(printable(text), 80)}"'
    raise BadInput(f"--allow takes HOST:PORT, not {given}. For example: localhost:5432 or [::1]:6379.")
