"""Environments for other people's SDKs, whose versions cannot be installed side by side."""

import hashlib
import subprocess
import sys
from contextlib import contextmanager

import pytest

from support.servers import ROOT, program

CACHE = ROOT / ".cache" / "environments"


@contextmanager
def _built_once(*key):
    """Gives a folder, and whether it is still to be built. Parallel tests wait for each other."""
    fcntl = pytest.importorskip("fcntl")
    folder = CACHE / hashlib.sha256(repr(key).encode()).hexdigest()[:12]
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield folder, not (folder / "ready").exists()
        (folder / "ready").touch()


def python_with(*requirements):
    """The path of a Python that has these requirements, and nothing of ours."""
    with _built_once(sys.version, *requirements) as (folder, is_new):
        python = folder / "bin" / "python"
        if is_new:
            subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
            pip = [sys.executable, "-m", "pip", "--python", python]
            subprocess.run([*pip, "install", "--quiet", "--no-compile", *requirements], check=True)
    return python


def node_with(*packages):
    """A folder whose node_modules has these packages."""
    with _built_once(*packages) as (folder, is_new):
        if is_new:
            npm = [program("npm"), "install", "--silent", "--no-audit", "--prefix", folder]
            subprocess.run([*npm, *packages], check=True)
    return folder
