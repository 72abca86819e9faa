"""The schema as it is now. A change here needs a migration, and a new `REVISION`."""

from collections.abc import Iterable, Iterator
from dataclasses import fields
from datetime import datetime
from itertools import islice

import sqlalchemy as sa

from classmark.feedback.items import Item, from_microseconds, microseconds

REVISION = "3"
VERSION_TABLE = "classmark_schema"
# Well under either database's limit on a statement's parameters.
_VALUES_AT_ONCE = 5_000


class Utf8(sa.TypeDecorator[str]):
    """A string stored as bytes, since PostgreSQL's text holds no NUL and has its own encoding."""

    impl = sa.LargeBinary
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> bytes | None:
        return None if value is None else value.encode(errors="surrogatepass")

    def process_result_value(self, value: bytes | None, dialect: sa.Dialect) -> str | None:
        return None if value is None else value.decode(errors="surrogatepass")


class Instant(sa.TypeDecorator[datetime]):
    """Microseconds since 1970: SQLite has no type that keeps a time zone."""

    impl = sa.BigInteger
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> int | None:
        return None if value is None else microseconds(value)

    def process_result_value(self, value: int | None, dialect: sa.Dialect) -> datetime | None:
        return None if value is None else from_microseconds(value)


metadata = sa.MetaData()

items = sa.Table(
    "classmark_items",
    metadata,
    sa.Column("model", Utf8, primary_key=True),
    sa.Column("id", Utf8, primary_key=True),
    sa.Column("label", Utf8),
    sa.Column("source", Utf8, nullable=False),
    sa.Column("version", Utf8),
    sa.Column("new_label", sa.Boolean, nullable=False),
    sa.Column("parent", Utf8),
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("time", Instant, nullable=False),
    sa.Column("set_aside", sa.Boolean, nullable=False),
    sa.Column("text", Utf8, nullable=False),
)
POOLED = items.c.label.is_(None)
DECLARED = items.c.new_label == sa.true()
sa.Index(
    "classmark_pool", items.c.model, items.c.revision, sqlite_where=POOLED, postgresql_where=POOLED
)
sa.Index(
    "classmark_new", items.c.model, items.c.label, sqlite_where=DECLARED, postgresql_where=DECLARED
)

models = sa.Table(
    "classmark_models",
    metadata,
    sa.Column("model", Utf8, primary_key=True),
    # The last one given out. It outlives the items, so that none is ever used twice.
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("pooled", sa.BigInteger, nullable=False),
    # How many erasures there have been, and how many of those have left the files too.
    sa.Column("erased", sa.BigInteger, nullable=False, server_default="0"),
    sa.Column("scrubbed", sa.BigInteger, nullable=False, server_default="0"),
)

identities = sa.Table(
    "classmark_identities",
    metadata,
    sa.Column("model", Utf8, primary_key=True),
    sa.Column("identity", Utf8, primary_key=True),
)

erasures = sa.Table(
    "classmark_erasures",
    metadata,
    sa.Column("model", Utf8, primary_key=True),
    sa.Column("fingerprint", Utf8, primary_key=True),
    sa.Column("revision", sa.BigInteger, nullable=False),
)

leases = sa.Table(
    "classmark_leases",
    metadata,
    sa.Column("model", Utf8, nullable=False),
    sa.Column("id", Utf8, nullable=False),
    sa.Column("coder", Utf8, nullable=False),
    sa.Column("until", Instant, nullable=False),
)

ITEM_FIELDS = [field.name for field in fields(Item)]
select_items = sa.select(*(items.c[name] for name in ITEM_FIELDS))


def in_parts(values: Iterable[str]) -> Iterator[list[str]]:
    """Splits values into lists that one statement can take."""
    rest = iter(values)
    return iter(lambda: list(islice(rest, _VALUES_AT_ONCE)), [])
