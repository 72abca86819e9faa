"""Runs inside the caller's transaction, which holds the lock that all writers share."""

from alembic import context

from classmark.feedback.store.tables import VERSION_TABLE

context.configure(context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
