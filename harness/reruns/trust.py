"""The certificate authorities that the user trusts, for upstreams and for the program's own connections."""

import os
import re
import ssl
import tempfile
from collections.abc import Generator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import certifi

from ...origin.authority import Authority
from ..errors import NotMeasured
from ..fences.enclosure import CA_VARIABLES

_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----", re.ASCII)


def trusted(environ: Mapping[str, str]) -> str:
    """As PEM: those that variables name, and the usual ones unless SSL_CERT_FILE replaces them."""
    files = [Path(environ[name]) for name in CA_VARIABLES if environ.get(name)]
    for folder in filter(None, environ.get("SSL_CERT_DIR", "").split(os.pathsep)):
        files += sorted(Path(folder).glob("*.[0-9]"))
    if not environ.get("SSL_CERT_FILE"):
        files += [Path(ssl.get_default_verify_paths().openssl_cafile), Path(certifi.where())]
    found: dict[str, None] = {}
    for file in dict.fromkeys(files):
        with suppress(OSError):
            found |= dict.fromkeys(_CERTIFICATE.findall(file.read_text("latin-1")))
    return "".join(f"{certificate}\n" for certificate in found)


@contextmanager
def bundle(authority: Authority, users: str) -> Generator[Path]:
    """A file with our CA and the user's, so that a connection that is not opened verifies as before."""
    with ExitStack() as stack:
        try:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="baseprobe-"))
            (file := Path(folder, "authorities.pem")).write_bytes(authority.pem + users.encode())
        except OSError as error:
            advice = "Free some space, or set TMPDIR."
            raise NotMeasured(f"Can't write a temporary file, so nothing was run: {error.strerror}. {advice}") from None
        yield file
