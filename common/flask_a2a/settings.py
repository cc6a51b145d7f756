"""The A2A_* settings: from arguments, then the app's config, the environment and `.env`."""

import difflib
import io
import logging
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from dotenv.main import resolve_variables
from dotenv.parser import parse_stream
from flask import Flask
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ImportString,
    ValidationError,
    field_validator,
)

log = logging.getLogger(__name__)

VERSIONS = ("1.0", "0.3", "0.1")
ENV_FILE = Path(".env")
CREDENTIALS = {"tokens", "jwks_url", "jwt_issuer", "jwt_audience", "auth_callback"}
# A quote or a semicolon is far likelier to be a slip in the list than a part of a secret.
SECRET = re.compile(r"""((?!["';])[!-~])+""")


class SettingError(ValueError):
    """The agent cannot start as it is configured. The message names what to change."""


def major_minor(version: str) -> str:
    """A version as VERSIONS has it. A patch number is ignored, and 0.3 serves 0.2."""
    short = ".".join(version.strip().split(".")[:2])
    return "0.3" if short == "0.2" else short


def _split(value: object) -> object:
    if isinstance(value, str):
        items = [item.strip() for item in value.split(",") if item.strip()]
        if value and not items:
            raise ValueError("lists nothing")
        return items
    return value


def _undivided(value: object) -> object:
    # pydantic would read 100.000 as a hundred.
    if isinstance(value, str) and "." in value:
        raise ValueError("must be a whole number in digits alone, such as 100000")
    return value


def _check_password(url: str) -> None:
    """A stray / or @ turns part of a password into a host, which a driver would log."""
    if re.search("[@/?#].*@", url.partition("://")[2]):
        raise ValueError("must have any @ / ? # in its user or password as %40 %2F %3F %23")


def origin_of(url: str) -> str:
    """A URL's scheme and host, as a browser writes them in an Origin header."""
    origin = "/".join(url.lower().split("/")[:3])
    return origin.removesuffix(":443" if origin.startswith("https:") else ":80")


Count = Annotated[int, Field(ge=0), BeforeValidator(_undivided)]
Limit = Annotated[int, Field(gt=0), BeforeValidator(_undivided)]
CommaList = Annotated[tuple[str, ...], BeforeValidator(_split)]
Seconds = Annotated[float, Field(gt=0, le=10**9)]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", validate_default=True)

    database_url: str = Field("sqlite:///a2a-tasks.db", repr=False)
    broker_url: str | None = Field(None, repr=False)
    public_url: str | None = None
    grpc_public_address: str | None = None
    trust_proxy: bool = False
    versions: CommaList = VERSIONS
    push_hosts: CommaList = ()
    cors_origins: CommaList = ()
    playground: bool = True

    tokens: CommaList = Field((), repr=False)
    jwks_url: str | None = None
    jwt_issuer: str | None = None
    jwt_audience: str | None = None
    auth_callback: ImportString[Callable[[Any], str | None]] | None = None
    signing_key: Path | None = Field(None, repr=False)

    max_body_bytes: Limit = 16 * 2**20
    max_output_bytes: Limit = 64 * 2**20
    max_concurrent_tasks: Limit = 100
    max_queued_tasks: Count | None = None
    max_streams: Limit = 2000
    max_webhooks: Limit = 10
    keep_tasks: Count = 100_000
    task_timeout: Seconds = 300
    queue_timeout: Seconds | None = None
    lease_seconds: Seconds = 15
    keep_alive_seconds: Count = 75
    stalled_reader_seconds: Seconds = 30
    grace_seconds: Annotated[float, Field(ge=0, le=10**9)] = Field(
        default_factory=lambda earlier: earlier["task_timeout"]
    )

    @property
    def has_credentials(self) -> bool:
        return bool(self.tokens or self.jwks_url or self.auth_callback)

    @property
    def queue_limit(self) -> int:
        given = self.max_queued_tasks
        return 10 * self.max_concurrent_tasks if given is None else given

    @property
    def on_postgresql(self) -> bool:
        return not self.database_url.startswith("sqlite:")

    @property
    def store_address(self) -> str:
        """The SQLite file's full path, or PostgreSQL's URL without what may be a secret."""
        if not self.on_postgresql:
            return self.database_url.removeprefix("sqlite:///")
        return re.sub("//.*@", "//", self.database_url.partition("?")[0])

    @field_validator("database_url")
    @classmethod
    def _known_database(cls, url: str) -> str:
        if url.startswith(("postgresql://", "postgres://")):
            _check_password(url)
            return url
        path = url.removeprefix("sqlite:///")
        if path in (url, "", ":memory:") or "?" in path:
            raise ValueError("must be sqlite:///FILE or postgresql://…")
        return f"sqlite:///{Path(path).expanduser().resolve()}"

    @field_validator("broker_url")
    @classmethod
    def _known_broker(cls, url: str | None) -> str | None:
        if url and not re.match("(redis|amqp)s?://", url):
            raise ValueError("must be a Redis or AMQP URL, such as redis://localhost:6379/0")
        _check_password(url or "")
        return url

    @field_validator("public_url", "jwks_url")
    @classmethod
    def _web_address(cls, url: str | None) -> str | None:
        if url and not (url.startswith(("http://", "https://")) and urlsplit(url).hostname):
            raise ValueError("must be a URL that starts with http:// or https://")
        return url

    @field_validator("public_url")
    @classmethod
    def _fit_for_the_card(cls, url: str | None) -> str | None:
        if url and ("@" in urlsplit(url).netloc or set(url) & set("?#, ")):
            raise ValueError("must be one URL, with no password and no query")
        return url

    @field_validator("grpc_public_address")
    @classmethod
    def _host_and_port(cls, address: str | None) -> str | None:
        if address and not re.fullmatch(r"([\w.-]+|\[[\w:.]+\]):\d+", address):
            raise ValueError("must be a host and a port, such as grpc.example.com:443")
        return address

    @field_validator("versions")
    @classmethod
    def _known_versions(cls, versions: tuple[str, ...]) -> tuple[str, ...]:
        asked = set(map(major_minor, versions))
        if not asked or asked - set(VERSIONS):
            raise ValueError(f"must list some of {', '.join(VERSIONS)}, with commas between")
        return tuple(version for version in VERSIONS if version in asked)

    @field_validator("push_hosts")
    @classmethod
    def _bare_hosts(cls, hosts: tuple[str, ...]) -> tuple[str, ...]:
        if any(set(host) & set("/*@; ") for host in hosts):
            raise ValueError(
                "must list hosts with commas, such as hooks.example.com,127.0.0.1:9000"
            )
        return tuple(f"[{host}]" if host == "::1" else host.lower() for host in hosts)

    @field_validator("cors_origins")
    @classmethod
    def _whole_origins(cls, origins: tuple[str, ...]) -> tuple[str, ...]:
        if not all(re.fullmatch(r"[\w-]+://[^/*; ]+/?", origin) for origin in origins):
            raise ValueError("must list origins with commas, such as https://app.example.com")
        return tuple(map(origin_of, origins))

    @field_validator("tokens")
    @classmethod
    def _users_with_secrets(cls, tokens: tuple[str, ...]) -> tuple[str, ...]:
        pairs = [[half.strip() for half in token.split(":", 1)] for token in tokens]
        if not all(len(pair) == 2 and pair[0] and SECRET.fullmatch(pair[1]) for pair in pairs):
            raise ValueError(
                "must look like user:secret,user:secret. "
                "A secret is ASCII, with no space, quote or semicolon"
            )
        if len({secret for _, secret in pairs}) < len(pairs):
            raise ValueError("gives the same secret twice")
        return tuple(":".join(pair) for pair in pairs)


FIELDS = {f"A2A_{field.upper()}": field for field in Settings.model_fields}


def load_settings(arguments: Mapping[str, Any], app: Flask) -> Settings:
    """`arguments` are by field, such as task_timeout. An empty value hides no other."""
    named = _given_in(read_env_file("A2A_")) | _given_in(os.environ) | _given_in(app.config)
    given = {FIELDS[name]: value for name, value in named.items() if name in FIELDS}
    arguments = {field: value for field, value in arguments.items() if value != ""}
    try:
        settings = Settings.model_validate(given | arguments)
    except ValidationError as error:
        # Built from the parts that hold no value, since a value may be a secret.
        first = error.errors()[0]
        field, problem = str(first["loc"][0]), first["msg"].removeprefix("Value error, ")
        name = f"The argument {field}" if field in arguments else f"A2A_{field.upper()}"
        raise SettingError(f"{name}: {problem}.") from None
    jwt = (settings.jwks_url, settings.jwt_issuer, settings.jwt_audience)
    if any(jwt) and not all(jwt):
        raise SettingError("A2A_JWKS_URL, A2A_JWT_ISSUER and A2A_JWT_AUDIENCE go together.")
    if settings.broker_url and not settings.queue_limit:
        raise SettingError("A2A_MAX_QUEUED_TASKS cannot be 0 with a broker: every task is queued.")
    is_open_by_default = not settings.has_credentials and "tokens" not in arguments
    for name in named.keys() - FIELDS.keys():
        if near := _nearest_setting(name):
            problem = f"{name} is not a setting. Did you mean {near}?"
            if FIELDS[near] in CREDENTIALS and is_open_by_default:
                raise SettingError(f"{problem} As it is, the agent would be open to anyone.")
            log.warning(problem)
    if is_open_by_default:
        for folder in (Path(app.root_path), *Path.cwd().parents):
            if os.access(folder / ENV_FILE, os.R_OK):
                _refuse_unread_credentials(folder / ENV_FILE)
    return settings


def _given_in(source: Mapping[str, Any]) -> dict[str, Any]:
    """The A2A_* values that are not empty."""
    ours = {name: _stripped(source[name]) for name in source if name[:4].upper() == "A2A_"}
    return {name: value for name, value in ours.items() if value not in (None, "")}


def _nearest_setting(name: str) -> str | None:
    return next(iter(difflib.get_close_matches(name.upper(), FIELDS, 1, 0.85)), None)


def _refuse_unread_credentials(env_file: Path) -> None:
    for name in _given_in(read_env_file("A2A_", env_file)):
        if FIELDS.get(_nearest_setting(name) or "") in CREDENTIALS:
            raise SettingError(
                f"{env_file} sets {name}, but only the working folder's .env is read, so "
                "the agent would be open to anyone. Start it in that folder."
            )


def read_env_file(prefix: str = "", file: Path = ENV_FILE) -> dict[str, str]:
    """The values in `.env` whose names start with `prefix`. A line that cannot be read is an error.

    dotenv alone would skip it, which could leave an agent without its tokens. But the file may be
    a host app's, so one that never mentions A2A_ is judged only if all of it is asked for.
    """
    text = file.read_text("utf-8-sig", "replace") if file.is_file() else ""
    is_judged = not prefix or "A2A_" in text.replace("\0", "")
    if is_judged and ("\0" in text or "\ufffd" in text):
        raise SettingError(f"{file} is not UTF-8 text. Save it as UTF-8.")
    pairs = []
    for name, value, (written, line), is_broken in parse_stream(io.StringIO(text)):
        if name and value is not None and name.isprintable():
            pairs.append((name, value))
        elif is_judged and (name or is_broken):
            line += written.removesuffix(written.lstrip()).count("\n")  # It counts from blank ones.
            raise SettingError(f"{file}, line {line}: write it as NAME=value.")
    values = resolve_variables(pairs, override=False).items()
    return {name: value or "" for name, value in values if name.upper().startswith(prefix)}


def load_env_file(prefix: str = "") -> None:
    """Fills in what the environment lacks."""
    for name, value in read_env_file(prefix).items():
        os.environ.setdefault(name, value)


def _stripped(value: object) -> object:
    return value.strip() if isinstance(value, str) else value


def missing_extra(extra: str, needed_by: str) -> SettingError:
    return SettingError(
        f"{needed_by} needs the {extra} extra: flask-a2a[{extra}]. "
        f"In a clone of flask-a2a, run: pip install '.[{extra}]'"
    )
