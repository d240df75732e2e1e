"""The cache outside the checkout, and the virtual environment in it.

The Makefile runs this file as a script before anything is installed, so it imports only the standard library.
`cache.py ARGS` installs the virtual environment if need be, then runs its Python with ARGS.
"""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent


def cache_dir() -> Path:
    if chosen := os.environ.get("PLAYGROUND_CACHE"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pulumi-playground"


def say(message: str) -> None:
    print(f"==> {message}", file=sys.stderr, flush=True)


def cached(name: str, inputs: str, install: Callable[[Path], None]) -> Path:
    """Return the folder that `install` fills, calling it once for each value of `inputs`.

    Environments hold their own path, so they are built in place, under a lock, and marked when complete.
    """
    target = cache_dir() / f"{name}-{hashlib.sha256(inputs.encode()).hexdigest()[:12]}"
    complete = target / ".complete"
    if complete.exists():
        return target
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.with_suffix(".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"Waiting for another run to finish installing {target}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            shutil.rmtree(target, ignore_errors=True)
            target.mkdir()
            install(target)
            complete.touch()
    return target


def virtual_environment() -> Path:
    lock = CHECKOUT / "requirements.lock"

    def install(target: Path) -> None:
        say(f"Installing Python packages into {target} (once; about a minute)")
        subprocess.run([sys.executable, "-m", "venv", target], check=True)
        pip = [str(target / "bin" / "python"), "-I", "-m", "pip", "install", "--disable-pip-version-check"]
        subprocess.run([*pip, "--no-deps", "--requirement", lock], check=True, stdout=sys.stderr)

    venv = cached("venv", f"{sys.version_info[:2]}\n{lock.read_text()}", install)
    # A stable name, for editors.
    link = venv.with_name("venv")
    if link.resolve() != venv.resolve():
        staged = venv.with_name(f"venv.{os.getpid()}")
        staged.symlink_to(venv.name)
        staged.replace(link)
    return venv


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036 - this runs under whichever python3 the machine has
        sys.exit("Python 3.11 or later is needed. Name one with `make PYTHON=python3.11`.")
    try:
        python = virtual_environment() / "bin" / "python"
    except subprocess.CalledProcessError:
        sys.exit("Could not install the Python packages; the cause is above. Run the command again to retry.")
    except KeyboardInterrupt:
        sys.exit(130)
    os.execv(python, [str(python), *sys.argv[1:]])


if __name__ == "__main__":
    main()
