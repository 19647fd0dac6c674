import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from difftest.store.reader import Store

PASSWORD = "s3cret-word"
_USER = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
_INITDB = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")][0]
_numbers = itertools.count()


def pg_ctl(folder, action, *arguments):
    _call(folder, "pg_ctl", action, "-w", "-l", "log", "-o", f"-F -k {folder} -c listen_addresses=''", *arguments)


def _call(folder, tool, *arguments):
    command = [Path(_INITDB).resolve().parent / tool, "-D", folder / "data", *arguments]
    subprocess.run(command, user=_USER, cwd=folder, check=True, stdout=subprocess.DEVNULL)


@pytest.fixture(scope="session")
def postgres():
    """Starts a server that listens only on a socket in its own folder, and gives a function that makes databases."""
    psycopg = pytest.importorskip("psycopg")
    if _INITDB is None:
        pytest.skip("needs PostgreSQL (apt install postgresql)")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "password").write_text(PASSWORD)
        if _USER:
            shutil.chown(folder, _USER)
        login = ("-U", "lab", "-A", "scram-sha-256", "--pwfile=password")
        _call(folder, "initdb", "--no-sync", "-E", "UTF8", "--no-locale", *login)
        pg_ctl(folder, "start")

        def new_database():
            database = f"test{next(_numbers)}"
            with psycopg.connect(host=name, user="lab", password=PASSWORD, dbname="postgres", autocommit=True) as admin:
                admin.execute(f"CREATE DATABASE {database}")
            return f"postgresql://lab:{PASSWORD}@/{database}?host={folder}"

        try:
            yield new_database
        finally:
            pg_ctl(folder, "stop", "-m", "immediate")


@pytest.fixture(params=["sqlite", "postgresql"])
def location(request, tmp_path):
    return tmp_path / "läb 100% one.db" if request.param == "sqlite" else request.getfixturevalue("postgres")()


@pytest.fixture
def store(location):
    with Store(location, create=True) as store:
        yield store
