"""HTTP servers for a folder of charts and a folder of Git repositories, open or behind a password."""

import base64
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from sandbox.processes import LOOPBACK

Login = tuple[str, str]


class _Server(ThreadingHTTPServer):
    # With the default of 5, parallel clients lose a second to each dropped connection.
    request_queue_size = 256

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    def __init__(self, *args: Any, login: Login | None, **kwargs: Any) -> None:
        self._authorization = login and f"Basic {base64.b64encode(':'.join(login).encode()).decode()}"
        super().__init__(*args, **kwargs)

    def parse_request(self) -> bool:
        if not super().parse_request():
            return False
        if self._authorization and self.headers["Authorization"] != self._authorization:
            self.send_response(HTTPStatus.UNAUTHORIZED)
            self.send_header("WWW-Authenticate", 'Basic realm="sandbox"')
            self.send_header("Content-Length", "0")
            self.end_headers()
            return False
        return True

    def log_message(self, format: str, *args: Any) -> None:
        """Keep requests out of the caller's output."""


class _FileHandler(_Handler, SimpleHTTPRequestHandler):
    pass


class _GitHandler(_Handler):
    """Git's smart protocol, through its own CGI program."""

    def __init__(self, *args: Any, env: Mapping[str, str], **kwargs: Any) -> None:
        self._env = env
        super().__init__(*args, **kwargs)

    def do_GET(self) -> None:
        url, body = urlsplit(self.path), self._read_body()
        request = {
            "REQUEST_METHOD": self.command,
            "PATH_INFO": unquote(url.path),
            "QUERY_STRING": url.query,
            "CONTENT_LENGTH": str(len(body)),
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
        }
        backend = subprocess.run(
            ["git", "http-backend"], input=body, env={**self._env, **request}, capture_output=True, check=False
        )
        head, separator, content = backend.stdout.partition(b"\r\n\r\n")
        if not separator:
            self.send_error(HTTPStatus.INTERNAL_SERVER_ERROR, explain=backend.stderr.decode(errors="replace"))
            return
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        self.send_response(int(headers.pop("Status", "200").split()[0]))
        for name, value in (headers | {"Content-Length": str(len(content))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def do_POST(self) -> None:
        self.do_GET()

    def _read_body(self) -> bytes:
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size))
            self.rfile.readline()
        self.rfile.readline()
        return b"".join(chunks)


@contextmanager
def serve_files(directory: Path, login: Login | None = None) -> Iterator[str]:
    """Serve a folder, and yield its URL."""
    yield from _serve(partial(_FileHandler, directory=str(directory), login=login))


@contextmanager
def serve_git(directory: Path, env: Mapping[str, str], login: Login | None = None) -> Iterator[str]:
    """Serve a folder of bare repositories for reading and pushing, and yield its URL."""
    # The backend accepts a push only from a named user.
    backend = {"GIT_PROJECT_ROOT": str(directory), "GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "sandbox"}
    yield from _serve(partial(_GitHandler, env={**env, **backend}, login=login))


def _serve(handler: Callable[..., BaseHTTPRequestHandler]) -> Iterator[str]:
    with _Server((LOOPBACK, 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.2], name="http", daemon=True).start()
        try:
            yield f"http://{LOOPBACK}:{server.server_port}"
        finally:
            server.shutdown()
