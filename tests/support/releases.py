"""The released code, from the repository's history."""

import subprocess
import sys

import pytest

from support.environments import python_with
from support.servers import ROOT, program

RELEASES = ["6857e25", "d6b5782"]
FIRST_REQUIREMENTS = [
    *("flask", "flask-sock", "gunicorn", "prometheus-client", "pydantic", "python-dotenv"),
    *("requests", "sseclient-py", "psycopg[binary,pool]", "celery[redis]", "gevent"),
]


def unpack(release, folder):
    """Gives the command of a release, and the environment in which that runs."""
    paths = ["common", "agents", "tests/agents"]
    archive = subprocess.run(
        [program("git"), "-C", ROOT, "archive", release, *paths], capture_output=True
    )
    if archive.returncode:
        pytest.skip(f"This copy lacks the release's commit: {archive.stderr.decode()}")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    python = python_with(*FIRST_REQUIREMENTS) if release == RELEASES[0] else sys.executable
    return [python, "-m", "flask_a2a"], {"PYTHONPATH": folder / "common"}
