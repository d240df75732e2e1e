"""Downloads from chart repositories, without the start-up time of a helm process for each."""

import base64
import functools
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from pulumi_playground.clients.process import UnreadableError

if TYPE_CHECKING:
    import ssl

MAX_BYTES = 200 << 20
_TIMEOUT = 60
_PAUSES = (0.3, 1.5)
_PASSING_STATUSES = (429, 500, 502, 503, 504)


@dataclass(frozen=True)
class Tls:
    ca: str | None = None
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    insecure: bool = False


@dataclass(frozen=True)
class Login:
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    tls: Tls = field(default_factory=Tls)

    @property
    def basic(self) -> str:
        return base64.b64encode(f"{self.username or ''}:{self.password}".encode()).decode()


def same_origin(first: str, second: str) -> bool:
    return urlsplit(first)[:2] == urlsplit(second)[:2]


def download(url: str, login: Login) -> bytes:
    """The password follows a redirect only within the server."""
    # These take 20 ms to import, and many runs download nothing.
    from http.client import HTTPException
    from urllib.error import HTTPError, URLError

    if urlsplit(url).scheme not in ("http", "https"):
        raise UnreadableError(url, "only http and https are supported")
    pauses = list(_PAUSES)
    while True:
        try:
            return _get(url, login)
        except HTTPError as error:
            cause, passing = f"the server answered {error.code} {error.reason}", error.code in _PASSING_STATUSES
            error.close()
        except (OSError, HTTPException, ValueError) as error:
            reason = error.reason if isinstance(error, URLError) else error
            cause, passing = str(reason), isinstance(reason, ConnectionResetError)
        if not (passing and pauses):
            raise UnreadableError(url, cause)
        time.sleep(pauses.pop(0))


def _get(url: str, login: Login) -> bytes:
    import urllib.request as urllib

    class Authorize(urllib.BaseHandler):
        def http_request(self, request: urllib.Request) -> urllib.Request:
            if login.password and same_origin(request.full_url, url):
                request.add_unredirected_header("Authorization", f"Basic {login.basic}")
            return request

        https_request = http_request

    secure = urllib.HTTPSHandler(context=_context(login.tls))
    request = urllib.Request(url, headers={"User-Agent": "pulumi-playground"})
    with urllib.build_opener(Authorize(), secure).open(request, timeout=_TIMEOUT) as response:
        content: bytes = response.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise UnreadableError(url, f"it is larger than {MAX_BYTES >> 20} MiB")
        if response.length:
            raise ConnectionResetError("the download broke off")
    return content


@functools.cache
def _context(tls: Tls) -> "ssl.SSLContext":
    """Cached, since loading the system's authorities takes longer than a download."""
    import ssl

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_default_certs()
    if tls.ca or tls.ca_file:
        context.load_verify_locations(cafile=tls.ca_file, cadata=tls.ca)
    if tls.cert_file:
        context.load_cert_chain(tls.cert_file, tls.key_file)
    if tls.insecure:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    return context
