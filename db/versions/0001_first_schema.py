"""The first schema."""

from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, LargeBinary, Text

revision = "0001"
down_revision = None


def _create(name: str, key: dict[str, Any], **columns: Any) -> None:
    keys = (Column(column, kind, primary_key=True) for column, kind in key.items())
    op.create_table(name, *keys, *(Column(column, kind, nullable=False) for column, kind in columns.items()))


def upgrade() -> None:
    _create("builds", {"id": Text}, device=Text, description=LargeBinary, driver=Text, label=Text)
    _create(
        "runs",
        {"id": Integer},
        uuid=Text,
        started=Double,
        updated=Double,
        seconds=Double,
        status=Text,
        seed=Text,
        host=Text,
        pid=Integer,
        label=Text,
        settings=LargeBinary,
        problems=LargeBinary,
    )
    _create(
        "run_devices",
        {"run": Integer, "build": Text},
        checked=BigInteger,
        set_aside=Text,
        self_test=Text,
        skipped=LargeBinary,
        suites=LargeBinary,
    )
    _create("findings", {"id": Text}, suite=Text, operation=Text, kind=Text, failure_class=Text, title=Text)
    _create("aliases", {"id": Text}, finding=Text)
    _create(
        "standings",
        {"finding": Text, "device": Text},
        build=Text,
        state=Text,
        first_run=Integer,
        last_run=Integer,
        updated=Double,
    )
    _create(
        "cases",
        {"id": Integer},
        finding=Text,
        device=Text,
        target=Text,
        variant=Text,
        signed=Text,
        edition=Text,
        size=BigInteger,
        hits=BigInteger,
        trials=BigInteger,
        passes=BigInteger,
        replayed=Double,
        build=Text,
        run=Integer,
        self_test_failed=Boolean,
        title=Text,
        signature=LargeBinary,
        facts=LargeBinary,
        failure=LargeBinary,
        recipe=LargeBinary,
        body=LargeBinary,
    )
    op.create_index("cases_by_finding", "cases", ["finding", "device", "target"])
    _create(
        "occurrences",
        {"run": Integer, "finding": Text, "device": Text},
        build=Text,
        state=Text,
        earlier=Text,
        failed=Boolean,
    )
    op.create_index("occurrences_by_finding", "occurrences", ["finding"])
    _create(
        "coverage",
        {"device": Text, "target": Text},
        checked=BigInteger,
        last_run=Integer,
        driver=Text,
        skip=Text,
        notes=LargeBinary,
    )
    _create("efforts", {"device": Text, "name": Text}, seconds=Double, promise=Double, visited=Double)
    _create("progress", {"run": Integer, "build": Text, "name": Text}, begun=Integer, unfinished=LargeBinary)
    _create("leftovers", {"device": Text, "signed": Text}, target=Text, suspect=LargeBinary)
