import sys

import pytest

from support.servers import IS_WINDOWS, ROOT


@pytest.fixture
def try_to_serve(run, taken_port, tmp_path, monkeypatch):
    """Runs `serve` in this process. It loads the agents, and ends since its port is taken.

    Later tests must not inherit its limits, its path or the modules that it loads.
    """
    if not IS_WINDOWS:
        for tuning in ("allow_many_connections", "give_large_blocks_back"):
            monkeypatch.setattr(f"flask_a2a.cli.on_gunicorn.{tuning}", lambda: None)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    before, folders = set(sys.modules), (str(tmp_path), str(ROOT / "agents"))
    yield lambda *arguments: run("serve", *arguments, "--port", taken_port)
    for name in set(sys.modules) - before:
        if str(getattr(sys.modules[name], "__file__", "")).startswith(folders):
            del sys.modules[name]
