"""Packaging and indexing of charts, without the start-up time of a helm process for each."""

import functools
import hashlib
import io
import re
import tarfile
import threading
from pathlib import Path

import yaml

from sandbox.processes import SandboxError

_index_lock = threading.Lock()


def package(chart: Path, repository: Path, version: str | None = None) -> None:
    text = (chart / "Chart.yaml").read_text()
    if version:
        text = re.sub(r"(?m)^version:.*$", f'version: "{version}"', text)
    metadata = yaml.load(text, yaml.BaseLoader)
    name = metadata["name"]
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz", dereference=True) as tar:
        header = tarfile.TarInfo(f"{name}/Chart.yaml")
        header.size = len(text.encode())
        tar.addfile(header, io.BytesIO(text.encode()))
        for path in sorted(chart.rglob("*")):
            if path.is_file() and path != chart / "Chart.yaml":
                tar.add(path, f"{name}/{path.relative_to(chart)}")
    _replace(repository / f"{name}-{metadata['version']}.tgz", archive.getvalue())


def write_index(repository: Path) -> None:
    with _index_lock:
        entries: dict[str, list[dict[str, object]]] = {}
        for archive in sorted(repository.glob("*.tgz")):
            entry = _entry(archive, archive.stat().st_mtime_ns)
            entries.setdefault(str(entry["name"]), []).append(entry)
        # Quoted throughout, so that Helm reads no name or version as a number or a boolean.
        index = yaml.safe_dump({"apiVersion": "v1", "entries": entries}, default_style='"')
        _replace(repository / "index.yaml", index.encode())


@functools.cache
def _entry(archive: Path, _modified: int) -> dict[str, object]:
    metadata = _read_metadata(archive)
    return {
        **{key: metadata[key] for key in ("apiVersion", "name", "version", "appVersion") if key in metadata},
        "digest": hashlib.sha256(archive.read_bytes()).hexdigest(),
        # Relative, so that one index serves the open and the private URL.
        "urls": [archive.name],
    }


def _read_metadata(archive: Path) -> dict[str, str]:
    try:
        with tarfile.open(archive) as tar:
            for member in tar:
                if re.fullmatch(r"[^/]+/Chart\.yaml", member.name) and (file := tar.extractfile(member)):
                    return dict(yaml.load(file, yaml.BaseLoader))
    except tarfile.TarError as error:
        raise SandboxError(f"{archive.name} is not a packaged chart: it is no tar archive") from error
    raise SandboxError(f"{archive.name} is not a packaged chart: it holds no Chart.yaml")


def _replace(path: Path, content: bytes) -> None:
    """Write in one step, since the file may be served meanwhile."""
    staged = path.with_name(f".{path.name}.{threading.get_ident()}.new")
    staged.write_bytes(content)
    staged.replace(path)
