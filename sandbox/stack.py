"""Drives a stack of the program with the real Pulumi CLI, for the demo, the tests and the benchmarks."""

import copy
import json
import shutil
import subprocess
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from sandbox.box import Sandbox
from sandbox.processes import SandboxError

CHECKOUT = Path(__file__).parent.parent


@dataclass(frozen=True)
class Run:
    ok: bool
    output: str
    seconds: float

    @property
    def diagnostics(self) -> str:
        """The messages, once each: the progress lines before them repeat each first line."""
        return self.output.partition("\nDiagnostics:")[2]


def demo_settings() -> dict[str, Any]:
    """The settings of stack `demo`, without the `playground:` prefix."""
    config = yaml.safe_load((CHECKOUT / "stacks" / "Pulumi.demo.yaml").read_text())["config"]
    return {key.removeprefix("playground:"): value for key, value in config.items()}


class Stack:
    """A stack in a copy of the project, so that the checkout stays clean. Edit `settings`, then run."""

    def __init__(self, box: Sandbox, name: str, settings: Mapping[str, Any], program: Path = CHECKOUT) -> None:
        self.box, self.name = box, name
        self.settings = {"chartMirror": box.charts_url, **copy.deepcopy(dict(settings))}
        """Keys without a colon are `playground:` keys. None leaves a key out."""
        self.env = dict(box.env)
        self.directory = box.directory / "projects" / name
        self.file = self.directory / "stacks" / f"Pulumi.{name}.yaml"
        self.file.parent.mkdir(parents=True)
        for source in ("Pulumi.yaml", "__main__.py"):
            shutil.copy(program / source, self.directory)
        self._call("stack", "init", name, check=True)
        self._header = yaml.safe_load(self.file.read_text())

    def up(self, *flags: str, check: bool = True) -> Run:
        return self.pulumi("up", "--yes", "--skip-preview", *flags, check=check)

    def preview(self, *flags: str, check: bool = True) -> Run:
        return self.pulumi("preview", *flags, check=check)

    def destroy(self, *flags: str, check: bool = True) -> Run:
        return self.pulumi("destroy", "--yes", "--skip-preview", *flags, check=check)

    def pulumi(self, *arguments: str, check: bool = True) -> Run:
        self.save()
        return self._call(*arguments, "--stack", self.name, check=check)

    def start(self, *arguments: str) -> "subprocess.Popen[str]":
        """In a session of its own, so that a test can kill all of it."""
        self.save()
        return self._spawn(*arguments, "--stack", self.name, own_session=True)

    def outputs(self) -> dict[str, Any]:
        found: dict[str, Any] = json.loads(self.pulumi("stack", "output", "--json", "--show-secrets").output)
        return found

    def state(self) -> str:
        """As stored, with its secrets encrypted."""
        return self.pulumi("stack", "export").output

    def urn(self, type_ending: str, name: str) -> str:
        urns = (resource["urn"] for resource in json.loads(self.state())["deployment"]["resources"])
        return str(next(urn for urn in urns if urn.endswith(f"{type_ending}::{name}")))

    def set_secret(self, path: str, value: str) -> None:
        self.pulumi("config", "set", "--secret", "--path", f"playground:{path}", value)
        key = path.partition(".")[0]
        self.settings[key] = yaml.safe_load(self.file.read_text())["config"][f"playground:{key}"]

    def save(self) -> None:
        given = {key: value for key, value in self.settings.items() if value is not None}
        config = {key if ":" in key else f"playground:{key}": value for key, value in given.items()}
        # JSON is YAML, and has no anchors for shared parts.
        self.file.write_text(json.dumps({**self._header, "config": config}, indent=1, ensure_ascii=False))

    def _spawn(self, *arguments: str, own_session: bool = False) -> "subprocess.Popen[str]":
        return subprocess.Popen(
            ["pulumi", "--non-interactive", "--color=never", *arguments],
            cwd=self.directory,
            env=self.env,
            text=True,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=own_session,
        )

    def _call(self, *arguments: str, check: bool) -> Run:
        started = time.monotonic()
        with self._spawn(*arguments) as process:
            output = process.communicate()[0]
        run = Run(process.returncode == 0, output, time.monotonic() - started)
        with (self.box.logs_dir / "pulumi.log").open("a") as log:
            log.write(f"$ pulumi {' '.join(arguments)}  # {run.seconds:.1f} s\n{output}\n")
        if check and not run.ok:
            raise SandboxError(f"pulumi {' '.join(arguments)} failed:\n{output}")
        return run
