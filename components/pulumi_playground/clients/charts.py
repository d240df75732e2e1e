"""Charts from repositories and OCI registries. Each index and archive is fetched once."""

import json
import os
import re
import tarfile
import tempfile
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

from pulumi_playground.clients import versions
from pulumi_playground.clients.helm import helm
from pulumi_playground.clients.http import Login, Tls, download, same_origin
from pulumi_playground.clients.process import ClientError, Once, ProgramError, UnreadableError
from pulumi_playground.errors import PlaygroundError
from pulumi_playground.settings.base import suggestion
from pulumi_playground.settings.repositories import Credentials, credentials_for, normal_url, scheme_of
from pulumi_playground.settings.sources import is_chart_name

Index = dict[str, dict[str, str]]
"""From a chart's name and version to its archive's address."""

MAX_UNPACKED_BYTES = 100 << 20


@dataclass(frozen=True)
class Package:
    version: str
    archive: Path
    folder: Path


def is_registry(repo: str) -> bool:
    return scheme_of(repo) in ("oci", "")


def oci_address(repo: str, name: str) -> str:
    return f"oci://{repo.removeprefix('oci://').rstrip('/')}/{name}"


class ChartStore:
    def __init__(self, folder: Path, credentials: Sequence[Credentials], parse: Callable[[bytes], Any]) -> None:
        """`parse` reads one YAML document with every scalar as text."""
        self._folder = folder
        self._credentials = credentials
        self._parse = parse
        self._once = Once()
        self._read_by_login: set[str] = set()

    def version(self, repo: str, name: str, wanted: str) -> str:
        """The version that `wanted` stands for now. An exact one costs no request."""
        if versions.is_exact(wanted):
            return wanted
        return self.fetch(repo, name, wanted).version if is_registry(repo) else self._find(repo, name, wanted)[0]

    def fetch(self, repo: str, name: str, wanted: str) -> Package:
        if not is_chart_name(name):
            raise ClientError(f"{name!r} is not the name of a chart", "chart")
        if is_registry(repo):
            return self._once(("pull", oci_address(repo, name), wanted), lambda: self._pull(repo, name, wanted))
        version, url = self._find(repo, name, wanted)
        return self._once(("archive", repo.rstrip("/"), url), lambda: self._download(repo, url, version))

    def read_by_login(self, repo: str) -> bool:
        """Whether something fetched so far from `repo` took the user's own helm login."""
        return normal_url(repo) in self._read_by_login

    def is_private(self, repo: str, name: str, wanted: str) -> bool:
        """Asks the repository only if the user has a login for it, which may be one that it does not need."""
        given = self._given(repo, name)
        if given.password or given.tls.ca:
            return True
        if self._has_registry_login(repo) if is_registry(repo) else self._own_login(repo):
            self.fetch(repo, name, wanted)
        return self.read_by_login(repo)

    def _given(self, repo: str, name: str = "") -> Login:
        entry = credentials_for(oci_address(repo, name) if is_registry(repo) else repo, self._credentials)
        return Login(entry.username, entry.password, Tls(ca=entry.ca)) if entry else Login()

    def _find(self, repo: str, name: str, wanted: str) -> tuple[str, str]:
        index = self._once(("index", repo.rstrip("/")), lambda: self._index(repo))
        if name not in index:
            advice = suggestion(name, index) if index else "its index is empty"
            raise ClientError(f"{repo} has no chart {name}; {advice[:200]}", "chart")
        if (version := versions.newest(wanted, index[name])) is None:
            latest = versions.newest("*", index[name]) or next(iter(index[name]), "none")
            raise ClientError(f"{repo} has no version {wanted} of {name}; the newest is {latest}", "revision")
        return version, urljoin(f"{repo.rstrip('/')}/", index[name][version])

    def _index(self, repo: str) -> Index:
        content = self._get(repo, f"{repo.rstrip('/')}/index.yaml")
        try:
            return {
                name: {entry["version"]: entry["urls"][0] for entry in entries if entry.get("urls")}
                for name, entries in (self._parse(content)["entries"] or {}).items()
            }
        except (PlaygroundError, TypeError, KeyError, AttributeError):
            raise UnreadableError(repo, "its index.yaml is not a chart index") from None

    def _download(self, repo: str, url: str, version: str) -> Package:
        archive = Path(tempfile.mkdtemp(dir=self._folder), "chart.tgz")
        archive.write_bytes(self._get(repo, url))
        return Package(version, archive, _unpack(archive))

    def _get(self, repo: str, url: str) -> bytes:
        def get(login: Login) -> bytes:
            # An index can point anywhere, and only the repository's own server may see its password.
            return download(url, login if same_origin(repo, url) else replace(login, password=None))

        given = self._given(repo)
        try:
            return get(given)
        except UnreadableError:
            if given.password or not (own := self._own_login(repo)):
                raise
        content = get(replace(own, tls=replace(own.tls, ca=given.tls.ca)))
        self._read_by_login.add(normal_url(repo))
        return content

    def _own_login(self, repo: str) -> Login | None:
        """What `helm repo add` stored for this address."""
        for entry in self._once("own repositories", self._own_repositories):
            tls = Tls(
                ca_file=entry.get("caFile") or None,
                cert_file=entry.get("certFile") or None,
                key_file=entry.get("keyFile") or None,
                insecure=entry.get("insecure_skip_tls_verify") == "true",
            )
            login = Login(entry.get("username") or None, entry.get("password") or None, tls)
            if normal_url(entry.get("url", "")) == normal_url(repo) and login != Login():
                return login
        return None

    def _own_repositories(self) -> list[dict[str, str]]:
        file = self._helm_path("HELM_REPOSITORY_CONFIG")
        listed = (self._parse(file.read_bytes()) or {}).get("repositories") if file.is_file() else None
        return listed if isinstance(listed, list) else []

    def _helm_path(self, variable: str) -> Path:
        paths = self._once("helm env", lambda: dict(re.findall(r'(?m)^(\w+)="(.*)"$', helm(["env"]))))
        return Path(paths[variable])

    def _has_registry_login(self, repo: str) -> bool:
        """Helm reads its own file and Docker's. Either may leave the logins to a helper program."""
        host = repo.removeprefix("oci://").split("/")[0].removeprefix("registry-1.")
        docker = Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker", "config.json")
        texts = [file.read_text() for file in (self._helm_path("HELM_REGISTRY_CONFIG"), docker) if file.is_file()]
        return any(host in text or "credsStore" in text for text in texts)

    def _pull(self, repo: str, name: str, wanted: str) -> Package:
        address, given = oci_address(repo, name), self._given(repo, name)
        folder = Path(tempfile.mkdtemp(dir=self._folder))
        command = ["pull", address, f"--version={wanted}", f"--destination={folder}"]
        if given.tls.ca:
            (folder / "ca.pem").write_text(given.tls.ca)
            command.append(f"--ca-file={folder / 'ca.pem'}")
        host = address.split("/")[2]
        # Docker Hub's logins are looked up under another name. An entry also stops helm from asking a keychain.
        names = [host, "https://index.docker.io/v1/"] if host.endswith("docker.io") else [host]
        config = folder / "config.json"
        config.write_text(
            json.dumps({"auths": {name: {"auth": given.basic} if given.password else {} for name in names}})
        )
        try:
            try:
                helm(command, env={"HELM_REGISTRY_CONFIG": str(config), "DOCKER_CONFIG": str(folder)}, busy=False)
            except ProgramError:
                if given.password or not self._has_registry_login(repo):
                    raise
                helm(command, busy=False)
                self._read_by_login.add(normal_url(repo))
        except ProgramError as error:
            if re.search(
                r": not found$|could not locate a version|improper constraint|any tags|code 404", str(error).lower()
            ):
                raise ClientError(f"{repo} has no version {wanted} of {name}; check both", "revision") from None
            raise UnreadableError(address, str(error)) from None
        finally:
            config.unlink()
        archive = next(folder.glob("*.tgz"))
        chart = _unpack(archive)
        return Package(self._parse((chart / "Chart.yaml").read_bytes())["version"], archive, chart)


def _unpack(archive: Path) -> Path:
    """Only regular files are written, and only below the folder that is returned."""
    folder, size = archive.with_name("chart"), 0
    try:
        with tarfile.open(archive) as tar:
            for member in tar:
                parts = [part for part in member.name.split("/") if part not in ("", ".")][1:]
                if ".." in parts or (size := size + member.size) > MAX_UNPACKED_BYTES:
                    raise ClientError("the chart's archive is too large, or has a path that leaves it", "chart")
                if member.isfile() and parts and (content := tar.extractfile(member)):
                    folder.joinpath(*parts[:-1]).mkdir(parents=True, exist_ok=True)
                    folder.joinpath(*parts).write_bytes(content.read())
    except (tarfile.TarError, EOFError, zlib.error):
        raise ClientError("what the repository sent is not a chart's archive", "chart") from None
    if not (folder / "Chart.yaml").is_file():
        raise ClientError("the chart's archive holds no Chart.yaml", "chart")
    return folder
