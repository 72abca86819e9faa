"""Strips quoted mail, forwarded mail and signatures, leaving what the sender wrote."""

import re

_FROM, _SENT = "from|von|de|van|da", "sent|date|to|subject|gesendet|envoyé|enviado|verzonden"
# Everything after one of these lines is someone else's. Lengths are bounded to keep it linear.
_REST = re.compile(
    rf"""
    -{{3,40}}\ ?(?:original\ (?:message|appointment)|forwarded\ (?:by|message)
        |ursprüngliche\ nachricht|message\ d'origine|mensaje\ original)
    | ^[ \t]{{0,40}}(?:
        begin\ forwarded\ message:
        | \*?(?:{_FROM})\ ?:.{{1,300}}\n(?:.{{0,300}}\n){{0,2}}?[ \t]{{0,40}}\*?(?:{_SENT})\ ?:
        # Lotus Notes: the sender and the time, and then To.
        | (?:\S.{{0,200}}\n[ \t]{{0,40}}){{0,2}}?(?:\S.{{0,200}}?)?
          \d\d/\d\d/\d{{2,4}}\ \d\d:\d\d.{{0,20}}\n(?:please\ respond.{{0,200}})?\s{{0,80}}to:
        | to:.{{1,300}}\n(?:.{{1,300}}\n){{0,40}}?[ \t]{{0,40}}(?:cc|subject):
    )
    | ^--\ $
    """,
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_ATTRIBUTION = re.compile(
    r"^(?:on|am|le|el|op|at|---)\ (?=.{0,200}[\d@]).{0,200}(?:\n.{0,200})?"
    r"(?:wrote|schrieb.{0,200}|a écrit|escribió|schreef.{0,200})\s?:[ \t]*$",
    re.IGNORECASE | re.MULTILINE,
)
_QUOTED = re.compile(r"^[ \t]*>.*", re.MULTILINE)
_NEXT_IS_QUOTED = re.compile(r"\s*>")
_PREFIXES = re.compile(r"^(?:\s*(?:re|fwd?|aw|wg|tr|sv)\s?:)+", re.IGNORECASE)
_HTML_QUOTES = "blockquote, .gmail_quote, .yahoo_quoted, .moz-cite-prefix, .gmail_signature"


def own_text(body: str) -> str:
    body = body.replace("\r\n", "\n")
    for found in _ATTRIBUTION.finditer(body):
        # Where > marks the quotation, answers may stand between its lines or under it.
        if not _NEXT_IS_QUOTED.match(body, found.end()):
            body = body[: found.start()]
            break
    body = _QUOTED.sub("", _ATTRIBUTION.sub("", body))
    rest = _REST.search(body)
    return (body[: rest.start()] if rest else body).strip()


def own_subject(subject: str) -> str:
    return _PREFIXES.sub("", subject).strip()


def html_text(html: str) -> str:
    import turbohtml

    document = turbohtml.parse(html)
    for quote in document.select(_HTML_QUOTES):
        quote.extract()
    return document.to_text()
