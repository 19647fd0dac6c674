"""The targets at which a check met each failure of a built-in."""

from alembic import op
from sqlalchemy import Column, LargeBinary

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("run_devices", Column("met", LargeBinary))
