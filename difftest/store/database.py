"""Opens a SQLite file or a PostgreSQL database, and brings its schema up to date."""

import functools
import logging
import re
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import msgspec
from sqlalchemy import URL, Connection, StaticPool, Table, create_engine, inspect, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, OperationalError
lazy from alembic import command
lazy from alembic.config import Config

from difftest import paths
from difftest.errors import DifftestError, SetupError, UsageError
from difftest.store import schema

LOCK_WAIT_SECONDS = 60
OUTAGE_SECONDS = 600  # to wait for a server that has answered before
RECONNECT_SECONDS = 0.5
MAX_TRIES = 5  # of a transaction, which may itself be what breaks the connection
_TAKE_TURN = f"SELECT pg_advisory_xact_lock({int.from_bytes(b'difftest')})"


class StoreError(DifftestError):
    """The database cannot be read or written now, as when the disk is full."""


class ConnectionLostError(StoreError):
    """The connection broke in a transaction, which has changed nothing."""


class NoDatabaseError(UsageError):
    pass


def retried[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """For every function that opens a transaction: calls it again if the connection breaks meanwhile.

    It may write in only one transaction, its last, and must change nothing outside the database before that ends.
    """

    @functools.wraps(function)
    def retrying(*args: P.args, **kwargs: P.kwargs) -> T:
        for _ in range(MAX_TRIES - 1):
            with suppress(ConnectionLostError):
                return function(*args, **kwargs)
        try:
            return function(*args, **kwargs)
        except ConnectionLostError as error:
            raise StoreError(str(error)) from None  # so that no caller tries again in its turn

    return retrying


class Database:
    """Writers take turns, so a transaction may read and then write. `name` never holds a password."""

    def __init__(self, location: str | Path, *, create: bool) -> None:
        url, self.name = _parse(str(location), create)
        self._sqlite = url.drivername == "sqlite"
        self._has_answered = False
        # With no isolation level, Python's sqlite3 leaves BEGIN to us.
        arguments = {"timeout": LOCK_WAIT_SECONDS, "isolation_level": None} if self._sqlite else {"connect_timeout": 10}
        try:
            self.engine = create_engine(url, connect_args=arguments, pool_pre_ping=not self._sqlite)
        except ImportError:
            raise SetupError("PostgreSQL needs difftest's `postgres` extra: pip install '.[postgres]'") from None
        try:
            self._prepare(create)
        except StoreError as error:
            if create or "readonly" not in str(error):
                raise self._refused(error) from None
            self._use_copy(str(url.database))
        except DifftestError:
            self.close()
            raise

    def _refused(self, error: StoreError) -> DifftestError:
        self.close()
        return UsageError(str(error)) if re.search("not a database|malformed|unable to open", str(error)) else error

    def _use_copy(self, path: str) -> None:
        """A file of an earlier schema that cannot be written is read through a migrated copy in memory."""
        self.close()
        copy = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        with closing(sqlite3.connect(path)) as original:
            copy.executescript("\n".join(original.iterdump()))
        self.engine = create_engine("sqlite://", creator=lambda: copy, poolclass=StaticPool)
        self._upgrade()
        copy.execute("PRAGMA query_only = ON")

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Sees one state of the database throughout."""
        begin = "BEGIN" if self._sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
        with self._transaction(begin) as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        committing = None
        try:
            with self._transaction("BEGIN IMMEDIATE" if self._sqlite else _TAKE_TURN) as connection:
                yield connection
                committing = None if self._sqlite else connection.exec_driver_sql("SELECT txid_current()").scalar()
        except ConnectionLostError:
            if committing is None or not self._was_committed(committing):
                raise

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        try:
            with self._connect() as connection, connection.begin():
                connection.exec_driver_sql(begin)
                yield connection
        except DBAPIError as error:
            kind = ConnectionLostError if error.connection_invalidated else StoreError
            raise kind(f"cannot use the database {self.name}: {str(error.orig).strip()}") from None
        except (zlib.error, msgspec.DecodeError) as error:
            raise StoreError(f"the database {self.name} is damaged: {error}") from None

    def _connect(self) -> Connection:
        """Waits for a server that is restarting. A wrong address or password fails at once, as does a second wait."""
        deadline = None
        while True:
            try:
                connection = self.engine.connect()
            except OperationalError:
                if self._sqlite or not self._has_answered:
                    raise
                if deadline is None:
                    deadline = time.monotonic() + OUTAGE_SECONDS
                    logging.getLogger(__name__).warning("waiting for the database %s, which has gone away", self.name)
                self._has_answered = time.monotonic() < deadline
                time.sleep(RECONNECT_SECONDS)
            else:
                self._has_answered = True
                return connection

    @retried
    def _was_committed(self, transaction: int) -> bool:
        """Asks about a commit whose answer was lost. Once it is our turn to write, that transaction has ended."""
        # After a crash the server may never have heard of it, and `txid_status` would raise an error.
        ended = f"txid_visible_in_snapshot({transaction}, txid_current_snapshot())"
        with self._transaction(_TAKE_TURN) as connection:
            status = connection.exec_driver_sql(f"SELECT txid_status({transaction}) WHERE {ended}").scalar()
        return bool(status == "committed")

    def _prepare(self, create: bool) -> None:
        revision = self._stored_revision()
        if revision is None and not create:
            raise NoDatabaseError(f"{self.name} holds no difftest database yet")
        if revision != schema.REVISION:
            self._upgrade()

    @retried
    def _stored_revision(self) -> str | None:
        with self.reading() as connection:
            return self._revision(connection)

    @retried
    def _upgrade(self) -> None:
        with self.writing() as connection:
            if self._revision(connection) is None:  # a test holds the migrations to the same result
                schema.metadata.create_all(connection)
                schema.version.create(connection)
                connection.execute(schema.version.insert().values(version_num=schema.REVISION))
            else:
                migrate(connection)

    def _revision(self, connection: Connection) -> str | None:
        tables = set(inspect(connection).get_table_names())
        if schema.VERSION_TABLE not in tables:
            # A server's database may be shared with other programs, but a file is not.
            if tables if self._sqlite else tables & set(schema.metadata.tables):
                raise UsageError(f"{self.name} is not a difftest database")
            return None
        revision = str(connection.exec_driver_sql(f"SELECT version_num FROM {schema.VERSION_TABLE}").scalar())
        if not revision.isdecimal() or int(revision) > int(schema.REVISION):
            raise UsageError(f"{self.name} was written by a newer version of difftest; upgrade difftest to open it")
        return revision


def migrate(connection: Connection) -> None:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(paths.shipped("db")).replace("%", "%%"))
    command.upgrade(config, "head")


def upsert(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]], add: Sequence[str] = ()) -> None:
    """Inserts the rows, or overwrites those with their keys. The columns in `add` are summed instead."""
    if not rows:
        return
    insert = import_module(f"sqlalchemy.dialects.{connection.dialect.name}").insert(table)
    changes = {name: insert.excluded[name] for name in rows[0] if not table.c[name].primary_key}
    changes |= {name: table.c[name] + insert.excluded[name] for name in add}
    connection.execute(insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=changes), rows)


def _parse(location: str, create: bool) -> tuple[URL, str]:
    if not re.match(r"[\w+]+://", location):
        return _file(Path(location), create)
    try:
        url = make_url(location)
    except ArgumentError, ValueError:
        url = None
    # An unescaped @ would leave part of the password in the host's name, which error messages repeat.
    if url is None or "@" in f"{url.host}{url.database}":
        raise UsageError("the database URL is malformed; write postgresql://user:password@host/name, with @ as %40")
    if url.get_backend_name() == "sqlite":
        return _file(Path(url.database or ""), create)
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise UsageError(f"a database is a file or a postgresql:// URL, not {url.drivername}://")
    return url.set(drivername="postgresql+psycopg"), url.set(query={}).render_as_string(hide_password=True)


def _file(path: Path, create: bool) -> tuple[URL, str]:
    path = paths.expanded(path)
    if path.is_dir():
        raise UsageError(f"{path} is a folder, not a database")
    if not path.exists() and not create:
        raise NoDatabaseError(f"there is no database at {path}; `difftest run` makes one")
    if not path.parent.is_dir():
        raise UsageError(f"cannot make the database {path}: there is no folder {path.parent}")
    # SQLite takes a one-byte file for an empty database, and would overwrite it.
    if path.exists() and path.stat().st_size == 1:
        raise UsageError(f"{path} is not a difftest database")
    return URL.create("sqlite", database=str(path.absolute())), str(path)
