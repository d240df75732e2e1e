"""Finds the cluster as Pulumi's Kubernetes provider does."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import yaml
from kubernetes import client, config

from pulumi_playground.errors import PlaygroundError

_PATH_KEYS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


@dataclass(frozen=True)
class Connection:
    kubeconfig: str | None = field(default=None, repr=False)
    """Its text or its path. None: KUBECONFIG, then ~/.kube/config, then the pod's own account."""
    context: str | None = None

    def dumps(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def loads(cls, text: str) -> Self:
        return cls(**json.loads(text))

    def api_client(self, pool_size: int) -> Any:
        configuration = client.Configuration()
        try:
            if merged := self._merged():
                config.load_kube_config_from_dict(merged, client_configuration=configuration, persist_config=False)
            else:
                config.load_incluster_config(configuration)
        except (config.ConfigException, ValueError, TypeError) as error:
            # The library's own text may quote the kubeconfig.
            cause = "a file that it names is missing" if "File does not exist" in str(error) else "it is incomplete"
            raise PlaygroundError(
                f"kubernetes:kubeconfig: cannot be used, since {cause}; try it with kubectl"
            ) from None
        configuration.connection_pool_maxsize = pool_size
        configuration.retries = False
        api = client.ApiClient(configuration)
        api.user_agent = "pulumi-playground"
        return api

    def text(self) -> str | None:
        """One kubeconfig whose current context is the chosen one. None inside a pod that has none."""
        return json.dumps(merged) if (merged := self._merged()) else None

    @contextmanager
    def file(self) -> Iterator[str]:
        """The path of a private file that holds `text`, for the helm command."""
        with tempfile.NamedTemporaryFile("w", suffix=".kubeconfig") as file:
            file.write(self.text() or "")
            file.flush()
            yield file.name

    def _merged(self) -> dict[str, Any] | None:
        """As kubectl merges several files: the first to define a name wins."""
        documents = list(self._documents())
        if not documents:
            if self.kubeconfig is None and "KUBERNETES_SERVICE_HOST" in os.environ:
                return None
            raise PlaygroundError(
                "kubernetes:kubeconfig: no kubeconfig was found; set it, or KUBECONFIG, to one that exists"
            )
        merged: dict[str, Any] = {"apiVersion": "v1", "kind": "Config"}
        for section in ("clusters", "users", "contexts"):
            entries = [entry for document in reversed(documents) for entry in document.get(section) or ()]
            merged[section] = list({entry.get("name"): entry for entry in entries}.values())
        current = (document.get("current-context") for document in documents)
        merged["current-context"] = context = self.context or next(filter(None, current), None)
        if context not in (known := [entry.get("name") for entry in merged["contexts"]]):
            problem = f"has no context {context!r}" if context else "has no current context"
            raise PlaygroundError(f"kubernetes:context: the kubeconfig {problem}; set one of {known}")
        return merged

    def _documents(self) -> Iterator[dict[str, Any]]:
        if self.kubeconfig and ("\n" in self.kubeconfig or self.kubeconfig.lstrip().startswith("{")):
            yield _parse(self.kubeconfig, Path.cwd())
            return
        names = (
            [self.kubeconfig]
            if self.kubeconfig
            else (os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
        )
        for path in (Path(name).expanduser() for name in names if name):
            if path.is_file():
                yield _parse(path.read_bytes(), path.absolute().parent)


def _parse(content: str | bytes, folder: Path) -> dict[str, Any]:
    try:
        document: dict[str, Any] = yaml.load(content, yaml.CSafeLoader) or {}
        for entry in [*(document.get("clusters") or ()), *(document.get("users") or ())]:
            details = entry.get("cluster") or entry.get("user") or {}
            details.update({key: str(folder / details[key]) for key in _PATH_KEYS if details.get(key)})
            if "/" in (command := (details.get("exec") or {}).get("command", "")):
                details["exec"]["command"] = str(folder / command)
    except (yaml.YAMLError, AttributeError, TypeError):
        raise PlaygroundError("kubernetes:kubeconfig: is not a valid kubeconfig; try it with kubectl") from None
    return document
