"""However its owner ends, a sandbox leaves no process."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from sandbox.cache import CHECKOUT

OWNER = """
import subprocess, sys, time
from pathlib import Path
from sandbox import Sandbox

with Sandbox(Path(sys.argv[1])) as box:
    subprocess.run(["helm", "install", "argocd", "mini-argocd", "--repo", box.charts_url], env=box.env, check=True)
    time.sleep(300)
"""
SERVERS = {"etcd", "kube-apiserver", "kube-controller", "redis-server", "argocd"}


def programs_in_session(session: int) -> list[str]:
    programs = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            name, _, fields = stat.read_text().partition("(")[2].rpartition(")")
            state, _parent, _group, its_session = fields.split()[:4]
            if int(its_session) == session and state != "Z":
                programs.append(name)
    return programs


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill"])
def test_no_process_outlives_the_owner(ending: signal.Signals, tmp_path: Path) -> None:
    # A shell ignores SIGINT for its background jobs, and their children inherit that.
    script = f"import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n{OWNER}"
    with subprocess.Popen([sys.executable, "-c", script, tmp_path], cwd=CHECKOUT, start_new_session=True) as owner:
        try:
            deadline = time.monotonic() + 120
            while programs_in_session(owner.pid).count("argocd") < 2:
                assert owner.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.2)
            assert set(programs_in_session(owner.pid)) >= SERVERS

            os.killpg(owner.pid, ending)
            owner.wait(30)
        finally:
            owner.kill()

    deadline = time.monotonic() + 10
    while programs_in_session(owner.pid) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert programs_in_session(owner.pid) == []
