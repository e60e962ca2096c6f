"""The decoy's DNS: every name gets an address of its own, so that a connection tells which name it was for."""

# dnslib has no type annotations.
# pyright: basic

import base64
from contextlib import suppress
from ipaddress import IPv4Network, ip_address
from typing import NamedTuple
from urllib.parse import parse_qs

from dnslib import QTYPE, RCODE, RR, A, DNSRecord

from .messages import Request

# Reserved for benchmarking, and so never a real host.
_ADDRESSES = IPv4Network("198.18.0.0/15")
LOCALHOST = "localhost"
DNS_MESSAGE = "application/dns-message"


class Answer(NamedTuple):
    reply: bytes
    name: str | None
    """What was asked for. None in a reverse lookup."""
    has_address: bool


class Resolver:
    def __init__(self) -> None:
        self._addresses: dict[str, str] = {}
        self._names: dict[str, str] = {}

    def name_of(self, address: str) -> str:
        return self._names.get(address) or canonical_host(address)

    def alias(self, address: str, name: str) -> None:
        """Know a name that programs resolve without DNS, as from /etc/hosts."""
        self._names[address] = name

    def answer(self, query: bytes) -> Answer | None:
        """None if this is not a DNS query."""
        try:
            record = DNSRecord.parse(query)
            return self._answer(record) if len(record.questions) == 1 and not record.rr else None
        except Exception:  # dnslib raises errors of many kinds on bytes that are not DNS.
            return None

    def _answer(self, record: DNSRecord) -> Answer:
        reply = record.reply()
        name = str(record.q.qname).rstrip(".")
        if name.endswith((".in-addr.arpa", ".ip6.arpa")):
            reply.header.rcode = RCODE.NXDOMAIN
            return Answer(bytes(reply.pack()), None, False)
        if record.q.qtype == QTYPE.A:
            reply.add_answer(RR(record.q.qname, QTYPE.A, rdata=A(self._address_of(name.lower())), ttl=0))
        return Answer(bytes(reply.pack()), name, bool(reply.rr))

    def _address_of(self, name: str) -> str:
        if name not in self._addresses:
            address = str(_ADDRESSES[1 + len(self._addresses) % (_ADDRESSES.num_addresses - 2)])
            self._addresses[name], self._names[address] = address, name
        return self._addresses[name]


def query_over_http(request: Request) -> bytes | None:
    """The question of a client that has its own resolver, by RFC 8484."""
    if request.header("Content-Type") == DNS_MESSAGE and request.body:
        return request.body
    if request.header("Accept") == DNS_MESSAGE:
        with suppress(KeyError, ValueError):
            return base64.urlsafe_b64decode(parse_qs(request.query)["dns"][0] + "==")
    return None


def canonical_host(host: str) -> str:
    """One spelling for each host. Every way of saying "this machine" is `localhost`."""
    try:
        address = ip_address(host.strip("[]"))
    except ValueError:
        return host.lower().rstrip(".")
    address = getattr(address, "ipv4_mapped", None) or address
    return LOCALHOST if address.is_loopback or address.is_unspecified else str(address)


def is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True
