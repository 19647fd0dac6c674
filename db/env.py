"""Alembic's entry point. difftest calls it with a connection that already holds the write lock."""

from alembic import context

from difftest.store import schema

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=schema.metadata,
    version_table=schema.VERSION_TABLE,
    transactional_ddl=True,
)
context.run_migrations()
