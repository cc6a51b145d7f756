from web.sharing import shared_client  # noqa: F401
