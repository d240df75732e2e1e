"""Charts, Git repositories and servers for the tests of rendering. Everything is on loopback."""

import base64
import hashlib
import json
import os
import ssl
import subprocess
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import pytest

from pulumi_playground.settings.messages import parse
from pulumi_playground.settings.sources import Source
from pulumi_playground.settings.tools import ToolSettings
from sandbox import chart_repository, environment, toolchain
from sandbox.cache import cache_dir
from sandbox.credentials import write_certificate

CASES = Path(__file__).parent
LOGIN = ("reader", "canary pa$$:w'ord")

ECHO = """\
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-{{ .Chart.Name }}
data:
  values: {{ toJson .Values | quote }}
  context: {{ .Release.Namespace }} {{ .Chart.Version }}
"""

Files = Mapping[str, str | Path]
"""From a path to its text, or to the target of a symbolic link."""


@contextmanager
def new_user(home: Path) -> Iterator[None]:
    """The toolchain on PATH, for someone with no Git or Helm settings."""
    # The cache is found through HOME, which is about to change.
    paths = toolchain.search_paths() | {"PLAYGROUND_CACHE": str(cache_dir())}
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith((*environment.FOREIGN, "XDG_", "DOCKER_"))]:
            patch.delenv(name)
        for name, value in (paths | {"HOME": str(home), "GIT_CONFIG_NOSYSTEM": "1", "no_proxy": "127.0.0.1"}).items():
            patch.setenv(name, value)
        yield


def sources(*given: dict[str, Any]) -> tuple[Source, ...]:
    return parse(ToolSettings, {"sources": given}, "tools.shop").sources


def config_map(name: str, **data: str) -> str:
    return f"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata: {json.dumps(data or {'a': 'b'})}\n"


def chart(name: str = "web", files: Files | None = None, version: str = "1.0.0", more: str = "") -> dict[str, Any]:
    """A chart that shows its values in a ConfigMap."""
    metadata = f"apiVersion: v2\nname: {name}\nversion: {version}\n{more}"
    return {"Chart.yaml": metadata, "templates/echo.yaml": ECHO, **(files or {})}


def under(folder: str, files: Files) -> dict[str, Any]:
    return {f"{folder}/{name}": content for name, content in files.items()}


def write(folder: Path, files: Files) -> Path:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            (folder / name).symlink_to(content)
        else:
            (folder / name).write_bytes(content.encode())
    return folder


def publish(repository: Path, *charts: Files) -> None:
    repository.mkdir(exist_ok=True)
    for files in charts:
        folder = repository.with_name("unpacked") / hashlib.sha256(repr(files).encode()).hexdigest()
        chart_repository.package(write(folder, files), repository)
    chart_repository.write_index(repository)


def run(*command: str | Path, stdin: str = "") -> str:
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


class GitRepository:
    """A bare repository, and someone else's work tree of it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.url = folder.as_uri()
        self._work = folder.with_suffix(".work")
        self._work.mkdir(parents=True)
        run("git", "init", "--bare", "--initial-branch=main", "--template=", folder)

    def git(self, *arguments: str) -> str:
        identity = ["-c", "user.name=Someone", "-c", "user.email=someone@example.test"]
        return run("git", *identity, f"--git-dir={self.folder}", f"--work-tree={self._work}", *arguments).strip()

    def commit(self, files: Files) -> str:
        write(self._work, files)
        self.git("add", "--all")
        self.git("commit", "--message=Change")
        return self.git("rev-parse", "HEAD")


@dataclass
class Server:
    """Answers GET from `content`: bytes, a status, or an address to redirect to."""

    url: str = ""
    ca: str = ""
    content: dict[str, bytes | int | str] = field(default_factory=dict)
    requests: list[tuple[str, str | None]] = field(default_factory=list)
    """Each request's path and Authorization header."""

    def add_repository(self, folder: Path) -> None:
        self.content |= {f"/{file.name}": file.read_bytes() for file in folder.iterdir()}

    def add_to_registry(self, name: str, archives: Mapping[str, Path]) -> None:
        """Lays a chart's versions out as the OCI distribution API does."""
        self.content["/v2/"] = b"{}"
        self.content[f"/v2/{name}/tags/list"] = json.dumps({"name": name, "tags": list(archives)}).encode()
        for version, archive in archives.items():
            config = json.dumps({"apiVersion": "v2", "name": name.split("/")[-1], "version": version}).encode()
            manifest = {
                "schemaVersion": 2,
                "config": self._blob(name, "config.v1+json", config),
                "layers": [self._blob(name, "chart.content.v1.tar+gzip", archive.read_bytes())],
            }
            text = json.dumps(manifest).encode()
            self.content |= {f"/v2/{name}/manifests/{key}": text for key in (version, _digest(text))}

    def _blob(self, name: str, kind: str, content: bytes) -> dict[str, Any]:
        self.content[f"/v2/{name}/blobs/{_digest(content)}"] = content
        return {"mediaType": f"application/vnd.cncf.helm.{kind}", "digest": _digest(content), "size": len(content)}


def _digest(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


@contextmanager
def serve(login: tuple[str, str] | None = None, tls_folder: Path | None = None) -> Iterator[Server]:
    server = Server()
    required = login and f"Basic {base64.b64encode(':'.join(login).encode()).decode()}"

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            path, authorization = self.path.partition("?")[0], self.headers["Authorization"]
            server.requests.append((path, authorization))
            answer = 401 if required and authorization != required else server.content.get(path, 404)
            body = answer if isinstance(answer, bytes) else b""
            self.send_response(answer if isinstance(answer, int) else 302 if isinstance(answer, str) else 200)
            if isinstance(answer, str):
                self.send_header("Location", answer)
            if "/manifests/" in path:
                self.send_header("Content-Type", "application/vnd.oci.image.manifest.v1+json")
            self.send_header("WWW-Authenticate", 'Basic realm="test"')
            self.send_header("Docker-Content-Digest", _digest(body))
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        def do_HEAD(self) -> None:
            self.do_GET()

        def log_message(self, *_: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        if tls_folder:
            write_certificate(tls_folder / "ca.pem", tls_folder / "key.pem")
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(tls_folder / "ca.pem", tls_folder / "key.pem")
            http.socket = context.wrap_socket(http.socket, server_side=True)
            server.ca = (tls_folder / "ca.pem").read_text()
        server.url = f"{'https' if tls_folder else 'http'}://127.0.0.1:{http.server_port}"
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            http.shutdown()
