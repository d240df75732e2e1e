"""The programs that the sandbox runs: from conda-forge, and the provider plugin from source."""

import asyncio
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from sandbox.cache import CHECKOUT, cached, say
from sandbox.processes import SandboxError

PROVIDER_VERSION = "4.24.1"
PROVIDER_SOURCE = CHECKOUT / "sandbox" / "provider"
GO_VERSION = (1, 25)

# Each pinned package, and those of its programs that go on PATH. The Python that comes with them stays off it.
PACKAGES = {
    "actionlint ==1.7.12": ["actionlint"],
    "argocd-cli ==3.4.3": ["argocd"],
    "etcd ==3.4.16": ["etcd"],
    "helmfile ==1.5.2": ["helmfile"],
    "kubernetes-client ==1.34.3": ["kubectl"],
    "kubernetes-helm ==3.19.0": ["helm"],
    "kubernetes-server ==1.34.3": ["kube-apiserver", "kube-controller-manager"],
    "kustomize ==5.8.1": ["kustomize"],
    "pulumi-core ==3.125.0": ["pulumi"],
    "pulumi-sdk-python ==3.125.0": [],
    "redis-server ==8.8.0": ["redis-server"],
}

# Leaving out debug data, and not optimising the huge generated SDK, shortens the build.
BUILD_FLAGS = [
    "-trimpath",
    "-buildvcs=false",
    "-gcflags=all=-dwarf=false",
    "-gcflags=github.com/pulumi/pulumi-kubernetes/sdk/...=-N -l -dwarf=false",
    "-ldflags",
    f"-s -w -X github.com/pulumi/pulumi-kubernetes/provider/v4/pkg/version.Version=v{PROVIDER_VERSION}",
]


def search_paths() -> dict[str, str]:
    """PATH and PYTHONPATH with this Python, the toolchain and this checkout's package first."""
    return {
        "PATH": _prepend("PATH", Path(sys.executable).parent, programs()),
        "PYTHONPATH": _prepend("PYTHONPATH", CHECKOUT / "components"),
    }


def programs() -> Path:
    """The folder of the toolchain's programs, installed on first use."""

    def install(target: Path) -> None:
        say(f"Installing Kubernetes, Argo CD, Helm and Pulumi from conda-forge into {target} (once; 1.5 GB)")
        _conda_install(list(PACKAGES), target)
        (target / "bin").mkdir()
        for names in PACKAGES.values():
            for name in names:
                (target / "bin" / name).symlink_to(Path("..", "conda", "bin", name))

    return cached("toolchain", repr(PACKAGES), install) / "bin"


def helm_4() -> Path:
    """Not on PATH: it only makes releases for the adoption tests."""
    spec = "kubernetes-helm 4.2.*"
    return cached("helm", spec, lambda target: _conda_install([spec], target)) / "conda" / "bin" / "helm"


def provider_plugin() -> Path:
    """The executable of Pulumi's Kubernetes provider, built on first use."""
    name = "pulumi-resource-kubernetes"

    def build(target: Path) -> None:
        go = _find_go()
        say(
            "Compiling Pulumi's Kubernetes provider, which is in no package registry "
            "(once; about 7 minutes on 2 cores, silent after the downloads)"
        )
        env = {key: value for key, value in os.environ.items() if key not in {"GOROOT", "GOOS", "GOARCH"}}
        command = [go, "build", *BUILD_FLAGS, "-o", str(target / name), "."]
        built = subprocess.run(command, cwd=PROVIDER_SOURCE, env=env | {"CGO_ENABLED": "0"}, check=False)
        if built.returncode:
            raise SandboxError("Could not compile the provider; the cause is above. A new run resumes the build.")

    source = [(PROVIDER_SOURCE / file).read_text() for file in ("main.go", "go.mod", "go.sum")]
    return cached("provider", repr([*source, *BUILD_FLAGS]), build) / name


def _find_go() -> str:
    if go := shutil.which("go"):
        output = subprocess.run([go, "version"], capture_output=True, text=True, check=False).stdout
        if (found := re.search(r"go(\d+)\.(\d+)", output)) and (int(found[1]), int(found[2])) >= GO_VERSION:
            return go
    spec = "go-nocgo >={}.{}".format(*GO_VERSION)

    def install(target: Path) -> None:
        say(f"Installing Go from conda-forge into {target}")
        _conda_install([spec], target)

    return str(cached("go", spec, install) / "conda" / "bin" / "go")


def _conda_install(specs: list[str], target: Path) -> None:
    import rattler  # Slow to import, and needed only once.

    downloads = target / "downloads"

    async def install() -> None:
        records = await rattler.solve(
            ["conda-forge"],
            specs,
            gateway=rattler.Gateway(cache_dir=downloads),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, target / "conda", cache_dir=downloads, show_progress=sys.stderr.isatty())

    try:
        asyncio.run(install())
    except Exception as error:  # rattler's errors share no base class.
        raise SandboxError(f"Could not install from conda-forge: {error}") from error
    shutil.rmtree(downloads)


def _prepend(variable: str, *folders: Path) -> str:
    entries = [*map(str, folders), *os.environ.get(variable, "").split(os.pathsep)]
    return os.pathsep.join(dict.fromkeys(filter(None, entries)))
