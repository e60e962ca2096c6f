"""Undoes a response's compression, so that its recording can be read, diffed and searched for keys."""

import zlib
from dataclasses import replace

import zstandard

from .messages import Request, Response

_DECODERS = {
    "gzip": lambda: zlib.decompressobj(zlib.MAX_WBITS | 16),
    "deflate": zlib.decompressobj,
    "zstd": lambda: zstandard.ZstdDecompressor().decompressobj(read_across_frames=True),
}


def offering_readable_codings(request: Request) -> Request:
    """The request without an offer of Brotli, which `decompressed` can't undo."""
    offered = [coding.strip() for coding in (request.header("Accept-Encoding") or "").split(",")]
    readable = [coding for coding in offered if coding.partition(";")[0] != "br"]
    if readable == offered:
        return request
    offer = ", ".join(readable) or "identity"
    headers = tuple((name, offer if name.lower() == "accept-encoding" else value) for name, value in request.headers)
    return replace(request, headers=headers)


def decompressed(response: Response) -> Response:
    """As much as there is of a body that was cut. One that can't be read is left as it came."""
    coding = next((value.lower() for name, value in response.headers if name.lower() == "content-encoding"), "")
    if coding not in _DECODERS:
        return response
    try:
        body = _DECODERS[coding]().decompress(b"".join(response.chunks))
    except (zlib.error, zstandard.ZstdError):
        return response
    headers = tuple(header for header in response.headers if header[0].lower() != "content-encoding")
    return replace(response, headers=headers, chunks=(body,))
