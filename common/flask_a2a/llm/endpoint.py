"""Which model to call, where, and with what key."""

import os
import re
from dataclasses import dataclass, field

from ..settings import SettingError, load_env_file, origin_of

DEFAULT_MODEL = "gpt-5.4-mini"
DEFAULT_URL = "https://api.openai.com/v1"

# For each argument of Model: the setting that stands in for it, its form, and that form in words.
SETTINGS = {
    "name": ("OPENAI_MODEL", r".+", "a model's name"),
    "base_url": ("OPENAI_BASE_URL", r"https?://\S+", "a URL such as http://localhost:11434/v1"),
    "api_key": ("OPENAI_API_KEY", r"[!-~]+", "the key alone, with no spaces"),
}


@dataclass(frozen=True)
class Endpoint:
    name: str
    base_url: str = field(repr=False)  # It may hold a password.
    api_key: str = field(repr=False)
    # Only the server that the environment names may have the environment's secrets.
    is_environments_server: bool = field(repr=False)
    refused_fields: set[str] = field(default_factory=set, repr=False, compare=False)

    @property
    def url(self) -> str:
        return self.base_url or DEFAULT_URL

    def __str__(self) -> str:
        return f"{self.name} at {re.sub('//.*@', '//', self.url)}"


def find_endpoint(name: str | None, base_url: str | None, api_key: str | None) -> Endpoint:
    """An argument that is None comes from the environment, or else from `.env`."""
    load_env_file()
    base_url = _checked("base_url", base_url)
    environments_url = os.environ.get("OPENAI_BASE_URL", "").strip() or DEFAULT_URL
    is_environments_server = origin_of(base_url or DEFAULT_URL) == origin_of(environments_url)
    if api_key is None and not is_environments_server:
        api_key = ""
    return Endpoint(
        _checked("name", name) or DEFAULT_MODEL,
        base_url,
        _checked("api_key", api_key),
        is_environments_server,
    )


def _checked(argument: str, given: str | None) -> str:
    setting, form, wanted = SETTINGS[argument]
    value = (os.environ.get(setting, "") if given is None else given).strip()
    if value and not re.fullmatch(form, value):
        # The value is not repeated, since it may be a secret.
        source = setting if given is None else f"Model's {argument}"
        raise SettingError(f"{source} must be {wanted}.")
    return value
