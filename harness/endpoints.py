"""Reading the HOST:PORT of `--allow`."""

import re
from ipaddress import IPv6Address

from ..reports.text import printable, shortened
from .errors import BadInput

_ENDPOINT = re.compile(r"(?:\[(?P<address>[^\]]+)\]|(?P<name>[\w-][\w.-]{0,252})):(?P<port>[0-9]{1,5})", re.ASCII)


def parse_endpoint(text: str) -> tuple[str, int]:
    """The host, in lower case and without brackets, and the port."""
    found = _ENDPOINT.fullmatch(text.strip())
    if found and 1 <= int(found["port"]) <= 65535 and (found["name"] or _is_ipv6(found["address"])):
        return (found["name"] or found["address"]).lower(), int(found["port"])
    # A connection string may hold a password.
    given = "a URL" if re.search(r"[@/=]", text) else f'"{shortened(printable(text), 80)}"'
    raise BadInput(f"--allow takes HOST:PORT, not {given}. For example: localhost:5432 or [::1]:6379.")


def _is_ipv6(text: str) -> bool:
    try:
        IPv6Address(text)
    except ValueError:
        return False
    return True
