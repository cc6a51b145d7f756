"""pyproject.toml names each package that our code imports, so no other's change can remove it."""

import ast
import sys
from importlib.metadata import distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from support.servers import ROOT, skip_on_windows

tomllib = pytest.importorskip("tomllib", reason="It is new in Python 3.11.")
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
EXTRAS = PROJECT["optional-dependencies"]
# The files that may import each extra's packages, by how their paths in flask_a2a start.
USERS_OF_EXTRAS = {
    "celery": ("durable/celery", "cli/worker"),
    "gevent": ("cli/serve", "ext/gunicorn/", "skills/async_loop"),
    "grpc": ("ext/grpc/",),
    "jwt": ("ext/jwt", "ext/signing", "client/verifying", "web/canonical_card"),
    "mcp": ("cli/mcp", "llm/mcp"),
    "otel": ("ext/tracing/",),
    "postgres": ("durable/postgres",),
}


def imports_in(file):
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def packages_by_module():
    """By whole names, since several packages share `google` and `opentelemetry`."""
    return {
        ".".join(file.with_suffix("").parts).removesuffix(".__init__"): name
        for package in distributions()
        for name in [canonicalize_name(package.name)]
        for file in package.files or []
        if file.suffix == ".py"
    }


def package_of(name, packages):
    """`name` may go on past its module, to something in it."""
    return packages.get(name) or (name and package_of(name.rpartition(".")[0], packages))


def declared_for(file):
    path = file.relative_to(ROOT).as_posix().removeprefix("common/flask_a2a/")
    extras = [extra for extra, users in USERS_OF_EXTRAS.items() if path.startswith(users)]
    lines = PROJECT["dependencies"] + [line for extra in extras for line in EXTRAS[extra]]
    return {canonicalize_name(Requirement(line).name) for line in lines}


def test_each_import_is_declared_for_all_or_in_the_extra_that_its_file_needs():
    skip_on_windows("gunicorn")
    packages, needs_nothing = packages_by_module(), {*sys.stdlib_module_names, "flask_a2a"}
    undeclared = [
        f"{file.relative_to(ROOT)} imports {name}"
        for folder in ("common", "agents", "clients")
        for file in (ROOT / folder).rglob("*.py")
        for name in imports_in(file)
        if name.partition(".")[0] not in needs_nothing
        and package_of(name, packages) not in declared_for(file)
    ]
    assert undeclared == []


def test_no_psycopg_is_allowed_that_waits_for_ever_on_a_silent_server():
    [psycopg] = [each for each in map(Requirement, EXTRAS["postgres"]) if each.name == "psycopg"]
    older = ["3.1.20", *(f"3.2.{patch}" for patch in range(11))]
    assert list(psycopg.specifier.filter(older)) == []
