"""What tells the cause of a Case's failure."""

from alembic import op
from sqlalchemy import Column, LargeBinary

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("cases", Column("evidence", LargeBinary))
