"""The tables, and the check that a store is in the format that this code writes."""

from functools import partial

from ..settings import SettingError
from .database import Database, Execute
from .format_3 import rewrite_rows

FORMAT = 3

# A new store is made in format 1, and then migrated as an old one is.
TABLES = [
    # One row a task, to find it by and to decide who may write next. Its content is in `events`.
    """CREATE TABLE IF NOT EXISTS tasks (
        id TEXT PRIMARY KEY,
        agent TEXT NOT NULL,
        owner TEXT NOT NULL,
        context_id TEXT NOT NULL,
        alias TEXT,
        skill TEXT NOT NULL,
        state TEXT NOT NULL,
        seq INTEGER NOT NULL,
        metadata TEXT NOT NULL,
        memory TEXT NOT NULL,
        created_at DOUBLE PRECISION NOT NULL,
        lease_until DOUBLE PRECISION NOT NULL,
        status_at TEXT NOT NULL
    )""",
    "CREATE INDEX IF NOT EXISTS tasks_by_state ON tasks (agent, state, status_at)",
    "CREATE INDEX IF NOT EXISTS tasks_by_owner ON tasks (agent, owner, status_at, id)",
    """CREATE INDEX IF NOT EXISTS tasks_by_context
        ON tasks (context_id, agent, owner, status_at, id)""",
    """CREATE INDEX IF NOT EXISTS tasks_by_alias ON tasks (alias, agent, owner, id)
        WHERE alias IS NOT NULL""",
    # Numbered for each task, since PostgreSQL's sequences can commit out of order.
    """CREATE TABLE IF NOT EXISTS events (
        task TEXT NOT NULL,
        seq INTEGER NOT NULL,
        kind TEXT NOT NULL,
        body TEXT NOT NULL,
        PRIMARY KEY (task, seq)
    )""",
    # `delivered` is the last event sent. `due` is when to look again, or NULL for never.
    """CREATE TABLE IF NOT EXISTS webhooks (
        task TEXT NOT NULL,
        id TEXT NOT NULL,
        version TEXT NOT NULL,
        config TEXT NOT NULL,
        delivered INTEGER NOT NULL,
        failures INTEGER NOT NULL,
        due DOUBLE PRECISION,
        PRIMARY KEY (task, id)
    )""",
    "CREATE INDEX IF NOT EXISTS webhooks_by_due ON webhooks (due) WHERE due IS NOT NULL",
    # Running totals, so that a list and the metrics need not count rows.
    """CREATE TABLE IF NOT EXISTS totals (
        agent TEXT NOT NULL,
        owner TEXT NOT NULL,
        stored BIGINT NOT NULL,
        PRIMARY KEY (agent, owner)
    )""",
    """CREATE TABLE IF NOT EXISTS outcomes (
        agent TEXT NOT NULL,
        state TEXT NOT NULL,
        within DOUBLE PRECISION NOT NULL,
        tasks BIGINT NOT NULL,
        seconds DOUBLE PRECISION NOT NULL,
        PRIMARY KEY (agent, state, within)
    )""",
    """CREATE TABLE IF NOT EXISTS store_format (
        version INTEGER PRIMARY KEY,
        checked_at DOUBLE PRECISION
    )""",
    "INSERT INTO store_format (version) SELECT 1 WHERE NOT EXISTS (SELECT 1 FROM store_format)",
]

# For each later format, what makes it from the one before.
MIGRATIONS = {
    2: [
        """CREATE TABLE contexts (
            agent TEXT NOT NULL,
            owner TEXT NOT NULL,
            context_id TEXT NOT NULL,
            memory TEXT NOT NULL,
            PRIMARY KEY (agent, owner, context_id)
        )""",
        "ALTER TABLE tasks ADD COLUMN call_notes TEXT NOT NULL DEFAULT '{}'",
        # `digest` stands for the message that the key came with.
        """CREATE TABLE idempotency_keys (
            agent TEXT NOT NULL,
            owner TEXT NOT NULL,
            key TEXT NOT NULL,
            digest TEXT NOT NULL,
            task TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
            PRIMARY KEY (agent, owner, key)
        )""",
        "CREATE INDEX idempotency_keys_by_task ON idempotency_keys (task)",
        """CREATE TABLE summaries (
            task TEXT PRIMARY KEY REFERENCES tasks ON DELETE CASCADE,
            seq INTEGER NOT NULL,
            status TEXT NOT NULL,
            history TEXT NOT NULL,
            artifacts TEXT NOT NULL
        )""",
        """CREATE INDEX IF NOT EXISTS tasks_by_owner_and_state
            ON tasks (agent, owner, state, status_at, id)""",
    ],
    3: [],  # format_3.py fills its one new table, before the number changes.
}
# `digest` stands for the key.
JOURNAL = """CREATE TABLE IF NOT EXISTS journal (
    task TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
    digest TEXT NOT NULL,
    number INTEGER NOT NULL,
    kind TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (task, digest)
)"""


def prepare(database: Database) -> None:
    """Creates the tables, or migrates an older store. Any other store is left untouched."""
    tables = database.tables()
    if "store_format" not in tables:
        if taken := tables & {"tasks", "events", "webhooks", "totals", "outcomes", "contexts"}:
            raise SettingError(
                f"A2A_DATABASE_URL names a database whose table {min(taken)!r} belongs to "
                "another program. Give the agent a database of its own."
            )
        database.set_up(TABLES)
    [(found,)] = database.query("SELECT max(version) FROM store_format")
    if found > FORMAT:
        raise SettingError(
            f"A2A_DATABASE_URL names a store in format {found}, which is newer than the format "
            f"{FORMAT} of this flask-a2a. Upgrade flask-a2a, or name another database."
        )
    for version in range(found + 1, FORMAT + 1):
        if version == 3:
            database.write(_add_journal)
            rewrite_rows(database)
        database.write(partial(_migrate, version))


def _add_journal(execute: Execute) -> None:
    execute("UPDATE store_format SET version = version")  # A lock, for nodes that start together.
    execute(JOURNAL)


def _migrate(version: int, execute: Execute) -> None:
    # Of two nodes that start together, the second waits for this row and then finds it changed.
    sql = "UPDATE store_format SET version = ? WHERE version = ? RETURNING version"
    if execute(sql, version, version - 1):
        for statement in MIGRATIONS[version]:
            execute(statement)
