from client.conftest import lab, run, site

__all__ = ["lab", "run", "site"]
