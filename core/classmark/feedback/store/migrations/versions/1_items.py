"""The items, and each model's counters."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "classmark_items",
        sa.Column("model", sa.LargeBinary, primary_key=True),
        sa.Column("id", sa.LargeBinary, primary_key=True),
        sa.Column("label", sa.LargeBinary),
        sa.Column("source", sa.LargeBinary, nullable=False),
        sa.Column("version", sa.LargeBinary),
        sa.Column("new_label", sa.Boolean, nullable=False),
        sa.Column("parent", sa.LargeBinary),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("time", sa.BigInteger, nullable=False),
        sa.Column("set_aside", sa.Boolean, nullable=False),
        sa.Column("text", sa.LargeBinary, nullable=False),
    )
    for name, column, where in (
        ("classmark_pool", "revision", sa.column("label").is_(None)),
        ("classmark_new", "label", sa.column("new_label") == sa.true()),
    ):
        op.create_index(
            name, "classmark_items", ["model", column], sqlite_where=where, postgresql_where=where
        )
    op.create_table(
        "classmark_models",
        sa.Column("model", sa.LargeBinary, primary_key=True),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("pooled", sa.BigInteger, nullable=False),
        sa.Column("erased", sa.BigInteger, nullable=False, server_default="0"),
        sa.Column("scrubbed", sa.BigInteger, nullable=False, server_default="0"),
    )
