"""Reads messages from a table or an mbox file."""

import email
import email.policy
import mailbox
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from email.message import EmailMessage
from pathlib import Path

from classmark.errors import InputError
from classmark.sheets import Sheet, open_sheet
from classmark.sheets.formats import format_of
from classmark_training.methods.roles.addresses import people, person
from classmark_training.methods.roles.quotes import html_text, own_subject, own_text

_SENDERS = ("sender", "from", "author")
_RECIPIENTS = ("to", "recipients", "recipient", "cc", "bcc")
_TEXTS = ("subject", "body", "text")


@dataclass(frozen=True)
class Columns:
    sender: str | None = None
    recipients: tuple[str, ...] = ()
    texts: tuple[str, ...] = ()


@dataclass(frozen=True)
class Message:
    sender: str
    recipients: tuple[str, ...]  # Each once, and never the sender.
    text: str


def _message(sender: str, recipients: Sequence[str], texts: Sequence[str]) -> Message:
    others = tuple(one for one in dict.fromkeys(recipients) if one != sender)
    return Message(sender, others, "\n".join(own_text(own_subject(text)) for text in texts))


def _columns(sheet: Sheet, given: Sequence[str], usual: Sequence[str], option: str) -> list[int]:
    names = given or [name for name in usual if sheet.find(name) is not None] or usual[:1]
    return [sheet.column(name, option) for name in names]


def _from_table(path: Path, given: Columns) -> Iterator[Message]:
    sender = [given.sender] if given.sender else []
    expected = [*(sender or _SENDERS), *(given.recipients or _RECIPIENTS), *(given.texts or _TEXTS)]
    with open_sheet(path, expect=expected) as sheet:
        source = _columns(sheet, sender, _SENDERS, "--sender-column")[0]
        targets = _columns(sheet, given.recipients, _RECIPIENTS, "--recipient-column")
        texts = _columns(sheet, given.texts, _TEXTS, "--text-column")
        batch = sheet.read()
        senders = [person(cell) for cell in batch.cells(source)]
        known = set(senders)
        addressed = zip(*map(batch.cells, targets), strict=True)
        written = zip(*map(batch.strings, texts), strict=True)
        for author, cells, parts in zip(senders, addressed, written, strict=True):
            yield _message(author, [one for cell in cells for one in people(cell, known)], parts)


def _body(mail: EmailMessage) -> str:
    """Returns a mail's text, without attachments or mail that was forwarded as one."""
    part = mail.get_body(("plain", "html"))
    if part is None or not isinstance(content := part.get_payload(decode=True), bytes):
        return ""
    try:
        text = content.decode(part.get_content_charset("utf-8"), "replace")
    except (LookupError, ValueError):  # Such as "unknown-8bit".
        text = content.decode(errors="replace")
    text = text.replace("\n>From ", "\nFrom ")  # mbox's escape, which is not a quotation.
    return html_text(text) if part.get_content_subtype() == "html" else text


def _header(mail: EmailMessage, *names: str) -> str:
    """Returns headers' raw text, since the address parser raises on some real mail."""
    values = [" ".join(value.split()) for key, value in mail.raw_items() if key.lower() in names]
    return ";".join(values).encode(errors="surrogateescape").decode(errors="replace")


def _parse(raw: bytes) -> tuple[str, Message]:
    try:
        mail = email.message_from_bytes(raw, policy=email.policy.default)
        texts = [str(mail.get("subject", "")), _body(mail)]
    except (ValueError, LookupError, AttributeError, RecursionError):  # From damaged headers.
        return "", Message("", (), "")
    sender, recipients = person(_header(mail, "from")), people(_header(mail, "to", "cc", "bcc"))
    return _header(mail, "message-id"), _message(sender, recipients, texts)


def _from_mbox(path: Path) -> list[Message]:
    found: dict[str, Message] = {}
    with closing(mailbox.mbox(path, create=False)) as box:
        for key in box.iterkeys():
            identity, message = _parse(box.get_bytes(key))
            found.setdefault(identity or f"number {key}", message)
    return list(found.values())


def read_messages(path: Path, columns: Columns) -> list[Message]:
    """Reads a table, or else an mbox file, which mail programs often save with no suffix."""
    try:
        format_of(path)
    except InputError as no_table:
        try:
            with path.open("rb") as file:
                if file.read(5) != b"From ":
                    raise InputError(
                        f'{no_table} Or give an unpacked mbox file, which begins with "From ".'
                    ) from None
            if columns != Columns():
                raise InputError(f"{path} is an mbox file. Leave out the column options.") from None
            return _from_mbox(path)
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    return list(_from_table(path, columns))
