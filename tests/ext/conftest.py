from web.sharing import closed_port, shared_client  # noqa: F401
