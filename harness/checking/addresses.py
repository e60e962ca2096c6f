"""The addresses that a user gives: gateways, allowed services and proxies, as a fenced program will reach them."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from yarl import URL

from ...origin.decoy import Endpoint
from ...origin.messages import DEFAULT_PORTS
from ...origin.providers import is_provider_host
from ...origin.resolver import LOCALHOST, canonical_host, is_address
from ..errors import BadInput
from ..gateways import Gateway

HOSTS_FILE = Path("/etc/hosts")
# Any path will do, unless joining it to the base URL doubled a slash, or put a second root after /v1.
WELL_JOINED = r"((?!(?<=/v1)/(v1(beta\d*)?|api|openai/deployments|model)/)/[^/]+)*/?"

_DOCKER_PORTS = (2375, 2376)
_HOST_NAME = re.compile(r"[\w-]+(\.[\w-]+)*")


def parse_gateway(text: str) -> tuple[Gateway, str]:
    """The gateway, and any key in its user-info. The URL may hold a key, so no message repeats it."""
    try:
        url = _parse_url(text.strip())
    except ValueError as error:
        raise BadInput(f"The URL of --gateway {error}. Give one such as http://localhost:4000/v1.") from None
    prefix, query = url.raw_path.rstrip("/"), url.raw_query_string
    return Gateway(url.scheme, *_endpoint(url), prefix, query, WELL_JOINED), url.password or url.user or ""


def _parse_url(text: str) -> URL:
    if not text:
        raise ValueError("is empty")
    if not re.match(r"(?i)https?://", text):
        raise ValueError("does not begin with http:// or https://")
    if re.search(r"\s", text) or not text.isprintable():
        raise ValueError("holds white space or a control character")
    try:
        url = URL(text)
        host, port = _endpoint(url)
    except ValueError:
        raise ValueError("has a malformed host or port") from None
    if not (is_address(host) or _HOST_NAME.fullmatch(host)) or not port:
        raise ValueError("has a malformed host or port")
    return url


def _endpoint(url: URL) -> Endpoint:
    port = DEFAULT_PORTS.get(url.scheme, 0) if url.explicit_port is None else url.explicit_port
    return canonical_host(url.raw_host or ""), port


def spellings(endpoint: Endpoint) -> set[Endpoint]:
    """An endpoint, and the addresses that a program finds for it without asking the decoy's DNS."""
    host, port = canonical_host(endpoint[0]), endpoint[1]
    hosts = {host, LOCALHOST} if host.endswith(".localhost") else {host}
    if host != LOCALHOST:
        with suppress(OSError):
            for line in HOSTS_FILE.read_text(errors="replace").lower().splitlines():
                if host in (words := line.partition("#")[0].split())[1:]:
                    hosts.add(canonical_host(words[0]))
    return {(each, port) for each in hosts}


def named_by(urls: Iterable[str]) -> set[Endpoint]:
    """Where some variables' values point. One that is no URL points nowhere."""
    endpoints = set[Endpoint]()
    for text in filter(None, map(str.strip, urls)):
        with suppress(ValueError):
            endpoints |= spellings(_endpoint(URL(text if "://" in text else f"http://{text}")))
    return endpoints


def proxies(environ: Mapping[str, str]) -> set[Endpoint]:
    return named_by(url for name, url in environ.items() if name.lower() in ("http_proxy", "https_proxy", "all_proxy"))


def is_container_daemon(endpoint: Endpoint, environ: Mapping[str, str]) -> bool:
    """Whether it is a container daemon's port or, with port 0, the name of its Unix socket."""
    host, port = endpoint
    daemon = environ.get("DOCKER_HOST", "")
    if not port:
        return bool(re.match(r"(docker|podman|containerd|crio|buildkitd)\b", host)) or daemon.endswith(f"/{host}")
    return port in _DOCKER_PORTS or (daemon.startswith("tcp://") and endpoint in named_by([daemon]))


def relayed(allowed: Iterable[Endpoint], gateways: Iterable[Gateway], environ: Mapping[str, str]) -> set[Endpoint]:
    """Every spelling of the allowed endpoints. What is relayed is not read, so none may lead to a model."""
    at_gateways = {each for gateway in gateways for each in spellings((gateway.host, gateway.port))}
    endpoints = {each for endpoint in allowed for each in spellings(endpoint)}
    for endpoint in sorted(endpoints):
        refusals = {
            "is the gateway, where the fence answers. Leave it out": endpoint in at_gateways,
            "is a model provider, so real calls would get out unseen. Leave it out": is_provider_host(endpoint[0]),
            "is your proxy, so anything could get out unseen. Allow the service itself": endpoint in proxies(environ),
            "is a container daemon, whose containers would be outside the fence. "
            "Run `baseprobe check` inside the container": is_container_daemon(endpoint, environ),
        }
        if refusal := next((words for words, holds in refusals.items() if holds), None):
            raise BadInput(f"--allow {host_and_port(endpoint)} {refusal}.")
    return endpoints


def host_and_port(endpoint: Endpoint) -> str:
    host, port = endpoint
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
