"""A framework's releases, from the user's configured index."""

import base64
import netrc
import urllib.request
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from html.parser import HTMLParser
from http.client import HTTPException
from urllib.error import HTTPError, URLError
from urllib.parse import unquote, urlsplit

import msgspec
from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from ..errors import BadInput, NotMeasured
from ..probes import Probe
from . import node
from .model import UNREACHABLE, InstallFailed
from .python import undated
from .tools import ToolFailed
from .uv import explain, indexes

MAX_LISTING_BYTES = 256 << 20
_JSON = "application/vnd.pypi.simple.v1+json"


@dataclass(frozen=True)
class Release:
    version: str
    uploaded: datetime


class _File(msgspec.Struct, rename="kebab"):
    filename: str
    upload_time: datetime | None = None
    yanked: bool | str | None = False


class _Listing(msgspec.Struct):
    files: list[_File]


def list_releases(probe: Probe) -> list[Release]:
    """In the order of their versions, without pre-releases and yanked ones."""
    if not probe.package:
        raise BadInput(f"{probe.name} installs no package, so it has no releases.")
    try:
        uploads = node.upload_times(probe).items() if probe.language == "node" else _uploads(probe)
    except (InstallFailed, ToolFailed) as error:
        reason = explain(error) if isinstance(error, ToolFailed) else error
        raise NotMeasured(f"The releases of {probe.package} can't be listed: {reason}.") from None
    if not (releases := final_releases(uploads)):
        raise BadInput(f"{probe.package} has no release in your package index.")
    return releases


def final_releases(uploads: Iterable[tuple[str, datetime]]) -> list[Release]:
    first: dict[Version, Release] = {}
    for version, uploaded in sorted(uploads, key=lambda upload: upload[1]):
        # To npm, 1.0.0-1 is a pre-release. To Python it would be a later one.
        with suppress(InvalidVersion):
            if "-" not in version and not Version(version).is_prerelease:
                first.setdefault(Version(version), Release(version, uploaded))
    return [first[version] for version in sorted(first)]


def _uploads(probe: Probe) -> list[tuple[str, datetime]]:
    name = canonicalize_name(str(probe.package))
    files = next(filter(None, (_files(f"{index.rstrip('/')}/{name}/") for index in indexes())), list[_File]())
    if files and not any(file.upload_time for file in files):
        raise undated(probe)
    return list(_versions(file for file in files if file.yanked in (False, None)))


def _versions(files: Iterable[_File]) -> Iterator[tuple[str, datetime]]:
    for file in files:
        parse = parse_wheel_filename if file.filename.endswith(".whl") else parse_sdist_filename
        with suppress(ValueError):
            if file.upload_time:
                yield str(parse(file.filename)[1]), file.upload_time


def _files(url: str) -> list[_File]:
    try:
        with urllib.request.urlopen(_request(url), timeout=60) as response:
            page, kind = response.read(MAX_LISTING_BYTES + 1), response.headers.get_content_type()
        if len(page) > MAX_LISTING_BYTES:
            raise InstallFailed("the package index's answer is over the limit of 256 MiB")
        return msgspec.json.decode(page, type=_Listing).files if kind.endswith("json") else _Links(page).files
    except HTTPError as error:
        if error.code == 404:
            return []
        raise InstallFailed(f"the package index answered with status {error.code}") from None
    except (OSError, HTTPException) as error:
        if isinstance(error, URLError) and isinstance(error.reason, FileNotFoundError):
            return []
        raise InstallFailed(UNREACHABLE) from None
    except (msgspec.DecodeError, ValueError):
        raise InstallFailed("the package index's answer is not a list of files") from None


def _request(url: str) -> urllib.request.Request:
    parts = urlsplit(url)
    if parts.scheme in ("", "file"):
        return urllib.request.Request(f"file://{parts.path}index.html")
    login, _, host = parts.netloc.rpartition("@")
    with suppress(OSError, netrc.NetrcParseError):
        if not login and (saved := netrc.netrc().authenticators(parts.hostname or "")):
            login = f"{saved[0]}:{saved[2]}"
    request = urllib.request.Request(parts._replace(netloc=host).geturl())
    request.add_header("Accept", f"{_JSON}, text/html;q=0.1")
    if login:
        secret = unquote(login if ":" in login else f"{login}:")
        request.add_unredirected_header("Authorization", f"Basic {base64.b64encode(secret.encode()).decode()}")
    return request


class _Links(HTMLParser):
    def __init__(self, page: bytes) -> None:
        super().__init__()
        self.files: list[_File] = []
        self.feed(page.decode(errors="replace"))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        link = dict(attrs)
        if tag == "a" and (href := link.get("href")):
            uploaded = datetime.fromisoformat(at) if (at := link.get("data-upload-time")) else None
            self.files.append(_File(unquote(urlsplit(href).path.rpartition("/")[2]), uploaded, "data-yanked" in link))
