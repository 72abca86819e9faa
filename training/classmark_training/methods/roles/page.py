"""The report: one HTML file, whose one script compares the two people that a reader picks."""

import base64
import hashlib
from importlib.resources import files
from typing import TYPE_CHECKING, Any

import numpy as np
from markupsafe import Markup
from scipy.sparse import csr_array

from classmark_training.methods.roles.model import Mail
from classmark_training.rendering import html_template

if TYPE_CHECKING:
    from classmark_training.methods.roles.study import Roles


def _rows(shares: csr_array, people: list[int]) -> list[list[list[float]]]:
    spans = [slice(*shares.indptr[one : one + 2]) for one in people]
    return [[shares.indices[span].tolist(), shares.data[span].round(7).tolist()] for span in spans]


def _profiles(roles: "Roles", mail: Mail, network: csr_array, topic: csr_array) -> dict[str, Any]:
    sent = mail.sent
    senders = np.flatnonzero(sent).tolist()
    return {
        "names": mail.people,
        "senders": senders,
        "sent": sent[senders].tolist(),
        "topics": [" ".join(found.words[:4]) for found in roles.topics],
        "network": _rows(network, senders),
        "topic": _rows(topic, senders),
    }


def render(source: str, roles: "Roles", mail: Mail, network: csr_array, topic: csr_array) -> str:
    template = html_template("methods.roles")
    script = (files("classmark_training.methods.roles") / "templates/roles.js").read_text("utf-8")
    first = roles.pair or next(iter(roles.closer_by_topic), None)
    busiest = [mail.people[one] for one in np.argsort(-mail.sent)[:2]]
    return template.render(
        source=source,
        roles=roles,
        picked=[first.a, first.b] if first else busiest,
        profiles=_profiles(roles, mail, network, topic),
        script=Markup(script),
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
