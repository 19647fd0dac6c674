"""Opens a SQLite file or a PostgreSQL database, and brings its schema up to date."""

import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import msgspec
from sqlalchemy import URL, Connection, Table, create_engine, inspect, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from difftest import paths
from difftest.errors import DifftestError, SetupError, UsageError
from difftest.store import schema

LOCK_WAIT_SECONDS = 60
_ADVISORY_LOCK = int.from_bytes(b"difftest")


class StoreError(DifftestError):
    """The database cannot be read or written now, as when the disk is full."""


class NoDatabaseError(UsageError):
    pass


class Database:
    """Writers take turns, so a transaction may read and then write. `name` never holds a password."""

    def __init__(self, location: str | Path, *, create: bool) -> None:
        url, self.name = _parse(str(location), create)
        self._sqlite = url.drivername == "sqlite"
        # With no isolation level, Python's sqlite3 leaves BEGIN to us.
        arguments = {"timeout": LOCK_WAIT_SECONDS, "isolation_level": None} if self._sqlite else {"connect_timeout": 10}
        try:
            self.engine = create_engine(url, connect_args=arguments, pool_pre_ping=not self._sqlite)
        except ImportError:
            raise SetupError("PostgreSQL needs difftest's `postgres` extra: pip install '.[postgres]'") from None
        try:
            self._prepare(create)
        except DifftestError as error:
            self.close()
            if isinstance(error, StoreError) and re.search("not a database|malformed|unable to open", str(error)):
                raise UsageError(str(error)) from None
            raise

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Sees one state of the database throughout."""
        begin = "BEGIN" if self._sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
        with self._transaction(begin) as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        begin = "BEGIN IMMEDIATE" if self._sqlite else f"SELECT pg_advisory_xact_lock({_ADVISORY_LOCK})"
        with self._transaction(begin) as connection:
            yield connection

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        try:
            with self.engine.begin() as connection:
                connection.exec_driver_sql(begin)
                yield connection
        except DBAPIError as error:
            raise StoreError(f"cannot use the database {self.name}: {str(error.orig).strip()}") from None
        except (zlib.error, msgspec.DecodeError) as error:
            raise StoreError(f"the database {self.name} is damaged: {error}") from None

    def _prepare(self, create: bool) -> None:
        with self.reading() as connection:
            revision = self._revision(connection)
        if revision == schema.REVISION:
            return
        if revision is None and not create:
            raise NoDatabaseError(f"{self.name} holds no difftest database yet")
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
    # Alembic is slow to import, and seldom needed.
    from alembic import command
    from alembic.config import Config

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
    except (ArgumentError, ValueError):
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
