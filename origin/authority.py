"""A throw-away certificate authority, for ending TLS under any name."""

import ssl
from contextlib import suppress
from functools import lru_cache

import trustme

from .resolver import LOCALHOST

TLS_HANDSHAKE = b"\x16"
# A client names no host when it connects to an address, and the decoy knows all of these as localhost.
_ALSO_NAMED = {LOCALHOST: ("127.0.0.1", "127.0.1.1", "::1", "0.0.0.0")}


class Authority:
    """Its key lives in memory only, so nothing trusts it once the run is over."""

    def __init__(self) -> None:
        self._ca = trustme.CA(organization_name="baseprobe")
        self.pem: bytes = self._ca.cert_pem.bytes()
        self.context = lru_cache(maxsize=256)(self._context)

    def _context(self, host: str) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.set_alpn_protocols(["http/1.1"])
        # Writing tickets to a client that has sent and gone would reset the connection before it is read.
        context.num_tickets = 0
        try:
            certificate = self._ca.issue_cert(host, *_ALSO_NAMED.get(host, ()))
        except ValueError:
            # No certificate can hold this name, so the client will refuse the connection.
            certificate = self._ca.issue_cert("name.invalid")
        certificate.configure_cert(context)  # pyright: ignore[reportUnknownMemberType]
        return context


def server_name(client_hello: bytes) -> str | None:
    """The host that the first bytes of a TLS connection ask for."""
    names: list[str | None] = []

    def note(_socket: object, name: str | None, _context: object) -> int:
        names.append(name)
        return ssl.ALERT_DESCRIPTION_HANDSHAKE_FAILURE

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.sni_callback = note
    incoming = ssl.MemoryBIO()
    incoming.write(client_hello)
    with suppress(ssl.SSLError):
        context.wrap_bio(incoming, ssl.MemoryBIO(), server_side=True).do_handshake()
    return names[0] if names else None
