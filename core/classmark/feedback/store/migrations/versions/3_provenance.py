"""Each model's feedback gets an identity, and erasures are recorded."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"


def upgrade() -> None:
    identities = op.create_table(
        "classmark_identities",
        sa.Column("model", sa.LargeBinary, primary_key=True),
        sa.Column("identity", sa.LargeBinary, primary_key=True),
    )
    erasures = op.create_table(
        "classmark_erasures",
        sa.Column("model", sa.LargeBinary, primary_key=True),
        sa.Column("fingerprint", sa.LargeBinary, primary_key=True),
        sa.Column("revision", sa.BigInteger, nullable=False),
    )
    counters = sa.text("SELECT model, revision, erased FROM classmark_models")
    for model, last, erased in op.get_bind().execute(counters).all():
        op.bulk_insert(identities, [{"model": model, "identity": secrets.token_hex(8).encode()}])
        if erased:  # Revision 2 counted erasures, without saying of what.
            op.bulk_insert(erasures, [{"model": model, "fingerprint": b"*", "revision": last}])
