"""Host processes that cannot outlive the Python process that started them."""

import contextlib
import os
import random
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

LOOPBACK = "127.0.0.1"


class SandboxError(Exception):
    """The sandbox could not be installed or started."""


class Process:
    """A program in a process group of its own, beside a guard.

    The guard blocks on a pipe from this process and kills the group when the pipe closes, which the kernel does
    however this process ends, SIGKILL included.
    """

    def __init__(self, command: Sequence[str], *, env: Mapping[str, str], log: Path) -> None:
        self._log = log
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", "trap '' HUP INT TERM; read _; kill -s KILL 0"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=env,
            process_group=0,
        )
        try:
            with log.open("ab") as output:
                self._program = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    env=env,
                    cwd=log.parent,
                    process_group=self._guard.pid,
                )
        except BaseException:
            self._guard.communicate()
            raise

    @property
    def running(self) -> bool:
        return self._program.poll() is None

    def wait_until(self, ready: Callable[[], bool], timeout: float = 180) -> None:
        deadline = time.monotonic() + timeout
        while not ready():
            if not self.running or time.monotonic() > deadline:
                problem = f"was not ready after {timeout:.0f} s" if self.running else "exited"
                tail = "\n".join(self._log.read_text(errors="replace").splitlines()[-10:])
                raise SandboxError(f"{self._log.stem} {problem}. The end of {self._log}:\n{tail}")
            time.sleep(0.05)

    def stop(self) -> None:
        """Kill the program and its children. Their data is disposable, so nothing needs a graceful end."""
        if self._guard.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._guard.pid, signal.SIGKILL)
            self._guard.communicate()
        self._program.wait()


def free_port() -> int:
    """A free port below the ephemeral range, where no outgoing connection takes it before its server starts."""
    while True:
        port = random.SystemRandom().randrange(15000, 32000)
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("", port))
            return port


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0
