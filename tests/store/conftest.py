import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from difftest.store.reader import Store

PASSWORD = "s3cret-word"
_numbers = itertools.count()


@pytest.fixture(scope="session")
def postgres():
    """Starts a server that listens only on a socket in its own folder, and gives a function that makes databases."""
    psycopg = pytest.importorskip("psycopg")
    programs = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
    if programs[0] is None:
        pytest.skip("needs PostgreSQL (apt install postgresql)")
    tools = Path(programs[0]).resolve().parent
    with tempfile.TemporaryDirectory() as name:
        folder, user = Path(name), "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        (folder / "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def call(tool, *arguments):
            command = [tools / tool, "-D", folder / "data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        call(
            "initdb", "--no-sync", "-E", "UTF8", "--no-locale", "-U", "lab", "-A", "scram-sha-256", "--pwfile=password"
        )
        call("pg_ctl", "start", "-w", "-l", "log", "-o", f"-F -k {folder} -c listen_addresses=''")

        def new_database():
            database = f"test{next(_numbers)}"
            with psycopg.connect(host=name, user="lab", password=PASSWORD, dbname="postgres", autocommit=True) as admin:
                admin.execute(f"CREATE DATABASE {database}")
            return f"postgresql://lab:{PASSWORD}@/{database}?host={folder}"

        try:
            yield new_database
        finally:
            call("pg_ctl", "stop", "-m", "immediate")


@pytest.fixture(params=["sqlite", "postgresql"])
def location(request, tmp_path):
    return tmp_path / "läb 100% one.db" if request.param == "sqlite" else request.getfixturevalue("postgres")()


@pytest.fixture
def store(location):
    with Store(location, create=True) as store:
        yield store
