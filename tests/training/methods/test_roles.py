import itertools
import json
import mailbox
import shutil
from email.message import EmailMessage

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright
from scipy.sparse import csr_array
from scipy.spatial.distance import jensenshannon
from scipy.special import gammaln

from benchmarks.roles import agreement, nearest, plant, recovery, write_messages
from classmark_training.methods.roles import likeness, model, sampler
from classmark_training.methods.roles.addresses import people
from classmark_training.methods.roles.messages import Columns, Message, read_messages
from classmark_training.methods.roles.quotes import own_text


@pytest.fixture
def source(tmp_path):
    return write_messages(tmp_path / "mail.csv", plant(300).messages)


def test_recovers_planted_topics():
    cosine, right = recovery(plant(3000))
    assert cosine > 0.95
    assert right > 0.95


def test_topics_find_the_roles_that_the_network_misses(run, tmp_path):
    source, pairs = write_messages(tmp_path / "mail.csv", plant(1500).messages), tmp_path / "p.csv"
    found = run("roles", source, "--output", pairs, "--json")
    for view, expected in (("topic", 100), ("network", 0)):
        names, neighbours = nearest(pairs, view)
        assert agreement(neighbours, [name[-1] for name in names])[0] == expected
    assert {pair["a"][-1] == pair["b"][-1] for pair in found["closer_by_topic"]} == {True}
    assert {pair["a"][0] == pair["b"][0] for pair in found["closer_by_network"]} == {True}


def test_the_sampler_visits_each_state_as_often_as_the_model_says():
    """Three words: two in a message with pairs 0 and 1, and one in a message with pair 1."""
    words, alpha = np.array([0, 1, 0], np.int32), np.array([0.3, 0.8], np.float32)

    def tables(state):
        return sampler._tally(state[3:], state[:3], (2, 2)), sampler._tally(
            words, state[:3], (2, 2)
        )

    def evidence(counts, prior):
        return gammaln(counts + prior).sum() - gammaln((counts + prior).sum(axis=1)).sum()

    states = [np.array([*s, 1], np.int32) for s in itertools.product((0, 1), repeat=5)]
    exact = np.exp([evidence(n, alpha) + evidence(m.T, 0.1) for n, m in map(tables, states)])
    state, visits = states[0], np.zeros(32)
    mail = (np.array([0, 2, 3]), words, np.array([0, 2, 3]), np.array([0, 1, 1], np.int32))
    counts, places = tables(state), 2 ** np.arange(5)[::-1]
    for draws in np.random.default_rng(0).random((100_000, 3, 3), np.float32):
        sampler._sweep(*mail, state[:3], state[3:], *counts, alpha, np.float32(0.1), draws)
        visits[state[:5] @ places] += 1
    assert visits / visits.sum() == pytest.approx(exact / exact.sum(), abs=0.015)


def test_only_pairs_that_wrote_take_room():
    messages = plant(100).messages
    crowd = Message("0-0", tuple(map(str, range(5000))), messages[0].text)
    mail = model.encode([*messages, crowd])
    assert len(sampler.sample(mail.words, mail.pairs, 4, 0, 20).pairs) <= 5000 + 96


def test_similarity_is_one_less_the_divergence():
    rows = np.array([[0.5, 0.5, 0], [0, 0.1, 0.9], [0, 0, 1]])
    expected = [[1 - jensenshannon(p, q, 2) ** 2 for q in rows] for p in rows]
    assert likeness.similarities(csr_array(rows)) == pytest.approx(np.array(expected))


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("Ann <Ann@X.org>, bob@x.org", "ann@x.org|bob@x.org"),
        ('"Lee; Ann" <ann@x>; Ray, Bob <bob@x>;', "ann@x|bob@x"),
        ("ann@x (Lee, Ann)\nbob@x cy@x", "ann@x|bob@x|cy@x"),
        ("team: ann@x, bob@x <bob@x>;", "ann@x|bob@x"),
        ("['ann@x', 'Bob <bob@x>']", "ann@x|bob@x"),
        ('["Lee, Ann","Bob"]', "lee, ann|bob"),
        (["Ann <ann@x>", None, 7], "ann@x|7"),
        ("[1, 2]", "1|2"),
        (3.0, "3"),
        ("Lee, Ann; Ray, Bob", "lee, ann|ray, bob"),
        ("Lee, Ann", "lee, ann"),
        ("Ann, Bob", "ann|bob"),
        ("undisclosed-recipients:;", ""),
        (None, ""),
    ],
)
def test_people_in_a_cell(cell, expected):
    assert "|".join(people(cell, known={"lee, ann"})) == expected


@pytest.mark.parametrize(
    "rest",
    [
        " -----Original Message-----\nFrom: Bob\nold",
        "---------- Forwarded by Bob/HQ on 01/02/2001 ----\nold",
        "Begin forwarded message:\nold",
        "From: Bob\r\nSent: Monday\r\nold",
        "Bob Ray@HQ\n01/02/2001 09:15 AM\n\tTo: Ann\nold",
        "On 2 May 2020, Bob <\nbob@x> wrote:\n\n> old",
        "On 2 May 2020, Bob wrote:\nold",
        "Am 02.05.2020 schrieb Bob:\n> old",
        "-- \nAnn, head of widgets",
    ],
)
def test_quoted_mail_is_stripped(rest):
    own = "From: my side it is fine.\nOn reflection, this is what I wrote:\nyes"
    assert own_text(f"{own}\n\n{rest}") == own


def test_answers_among_quotations_are_kept():
    assert own_text("On 2 May, Bob wrote:\n> a?\nyes\n> b?\nno").split() == ["yes", "no"]


def test_reads_an_mbox(tmp_path):
    mails = [EmailMessage(), EmailMessage()]
    for number, mail in enumerate(mails):
        mail["From"], mail["To"] = "Änn <ANN@x.org>", '"Ray, Bob" <bob@x.org>, ann@x.org'
        mail["Cc"], mail["Subject"], mail["Message-ID"] = "cy@x.org", "Re: café", f"<{number}@x>"
    mails[0].set_content("thé\nFrom here", charset="latin-1", cte="quoted-printable")
    mails[0].add_attachment("attached", filename="a.txt")
    html = "<style>p{}</style><p>caf&eacute;</p><p>noir</p><blockquote>old</blockquote>"
    mails[1].set_content(html, subtype="html", cte="base64")
    odd = "From: dé@x\nTo: <>, a@[, bob@x.org\nContent-Type: text/plain; charset=odd\n\nthé\n"
    box = mailbox.mbox(tmp_path / "Inbox")
    damaged = b"From: a@x\nContent-Type: text/plain; name*=utf\0''a\n\nhi\n"
    for mail in (*mails, mails[0], odd.encode(), damaged):
        box.add(mail)
    box.close()
    first, second, third, _ = read_messages(tmp_path / "Inbox", Columns())
    assert first == Message("ann@x.org", ("bob@x.org", "cy@x.org"), "café\nthé\nFrom here")
    assert second.text.split() == ["café", "café", "noir"]
    assert (third.sender, third.recipients[-1], third.text.strip()) == ("dé@x", "bob@x.org", "thé")


def test_a_seed_repeats_a_run(run, source):
    first, again, other = (run("roles", source, "--json", "--seed", n) for n in (1, 1, 2))
    assert first == again != other


def test_refusals_leave_no_file(run, source, tmp_path):
    before, report = source.read_bytes(), tmp_path / "report.html"
    for arguments, message in [
        ((source, "--report", source), "also an input"),
        ((source, "--output", source), "also an input"),
        ((source, "--report", report, "--output", report), "its own file"),
        ((source, "--report", report, "--pair", "0-0", "nobody"), "'nobody' sent no message"),
        ((source, "--sender-column", "who"), "no column 'who'"),
        ((source, "--recipient-column", "from"), "another recipient"),
        ((source, "--text-column", "to"), "two senders"),
        ((tmp_path / "absent.mbox",), "Cannot read"),
        ((__file__,), "mbox"),
    ]:
        assert message in run("roles", *arguments, code=2).output
    assert source.read_bytes() == before
    assert not list(tmp_path.glob("*.html")) + list(tmp_path.glob(".*.part"))


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_picker_agrees_with_the_command_and_shows_names_as_text(run, tmp_path):
    odd, source, report = '</script><img src="x">!', tmp_path / "m.jsonl", tmp_path / "r.html"
    rows = [{"from": m.sender, "to": m.recipients, "body": m.text} for m in plant(300).messages]
    source.write_text("\n".join(map(json.dumps, rows)).replace('"0-0"', json.dumps(odd)))
    found = run("roles", source, "--report", report, "--pair", odd, "0-1", "--json")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        ).new_page()
        page.goto(report.as_uri())
        page.get_by_role("link", name="Compare").first.click()
        expect(page.locator("#topic")).to_have_text(f"{found['closer_by_topic'][0]['topic']:.3f}")
        page.fill("#a", "nobody")
        expect(page.locator("#topic")).to_have_text("–")
        page.fill("#a", odd)
        page.fill("#b", "0-1")
        for view in ("network", "topic"):
            expect(page.locator(f"#{view}")).to_have_text(f"{found['pair'][view]:.3f}")
        expect(page.locator("#network-1")).to_contain_text(odd)
        assert page.locator("img").count() == 0
