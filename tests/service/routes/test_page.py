"""The page, in real Chromium. CLASSMARK_TEST_SCREENSHOTS names a folder to keep pictures in."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from classmark.feedback import open_store
from classmark.registry import Registry
from classmark.settings import Settings
from classmark_training.versions.card import card
from tests import shop
from tests.samples import read_csv, topic_rows, write_csv
from tests.service.servers import problem, serving
from tests.service.serving import test_every_kind

MARKUP = '<img src=x onerror="document.title=1"> 👩‍👩‍👧 <b>שלום</b> I love it </script> not happy'
BILLS = [
    "To expand grants for community colleges and to simplify student aid",
    "To require inspections of railroad bridges and of pipelines near schools",
    "To protect wild horses on public lands",
    "To cap the price of insulin under Medicare",
]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CLASSMARK_TEST_STRICT") else pytest.skip)(
            "Chromium is not installed"
        )
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=["--disable-background-networking"]
        )


@pytest.fixture
def page(browser):
    """No test may break the page's policy, raise in a script, or ask another host for anything."""
    with browser.new_context(viewport={"width": 1000, "height": 760}) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", faults.append)
        page.on("console", lambda m: "Content Security" in m.text and faults.append(m.text))
        page.on("request", lambda r: "//127.0.0.1:" not in r.url and faults.append(r.url))
        yield page
    assert not faults


@pytest.fixture(scope="module")
def shared_home(tmp_path_factory):
    return tmp_path_factory.mktemp("page")


@pytest.fixture(scope="module")
def site(shared_home):
    with serving(shared_home, review_overlap=0.25) as server:
        yield server


def stored(home, model):
    with open_store(Settings(home=home)) as store:
        return {(item.text, item.label, item.source) for item in store.items(model)}


def fits(page, name):
    """On a phone in the dark too, nothing is wider than the screen."""
    folder = os.environ.get("CLASSMARK_TEST_SCREENSHOTS")
    for width, scheme in ((375, "dark"), (1000, "light")):
        page.set_viewport_size({"width": width, "height": 760})
        page.emulate_media(color_scheme=scheme)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        if folder:
            page.screenshot(path=f"{folder}/{name}-{scheme}.png", full_page=True)


def click(page, name):
    page.get_by_role("button", name=name).click()


def test_trying_a_model_and_correcting_it(page, site, shared_home):
    page.goto(site.url)
    expect(page.get_by_label("Topic path")).to_contain_text("6 Education")
    fits(page, "try")
    click(page, "Another label")
    page.get_by_label("Search labels").fill("nurses")
    expect(page.get_by_role("option", selected=True).last).to_contain_text("Health Workforce")
    fits(page, "picker")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("Saved as Health Workforce")
    assert {row[1:] for row in stored(shared_home, "bill-topics")} == {("325", "page")}


def test_markup_stays_text_and_highlights_land_on_their_words(page, site, shared_home):
    page.goto(site.url)
    page.get_by_label("Model").select_option("joy")
    expect(page.locator(".verdict")).to_have_text("joy")
    page.get_by_label("Type or paste a text").fill(MARKUP)
    expect(page.locator(".text")).to_have_text(MARKUP)
    (reply,) = site.predictions("/explain", model="joy", text=MARKUP, max_contributions=40)
    sides = {span["text"]: span["weight"] > 0 for span in reply["explanation"]["contributions"]}
    marks = page.locator(".text mark").evaluate_all(
        "ms => ms.map(m => [m.textContent, m.className])"
    )
    assert any("love" in text for text, _ in marks)
    assert all(sides[text] == (side == "for") for text, side in marks)
    assert (page.title(), page.locator("main img, main b").count()) == ("classmark", 0)
    click(page, "That's right")
    expect(page.get_by_role("status")).to_contain_text("Saved")
    assert (MARKUP, reply["label"], "page") in stored(shared_home, "joy")


def test_coding_a_file(page, site, tmp_path):
    rows = [("=1+1", text) for text in BILLS * 30]
    page.goto(f"{site.url}/#code")
    page.locator("input[type=file]").set_input_files(
        write_csv(tmp_path / "bills.csv", rows, ("note", "summary"))
    )
    page.get_by_label("Text column").select_option("summary")
    click(page, "Code it")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    coded = read_csv(download.value.path())
    assert download.value.suggested_filename == "bills-coded.csv"
    assert (len(coded), coded[0]["predicted_level_1"], coded[0]["note"]) == (120, "6", "'=1+1")
    expect(page.locator(".bars")).to_contain_text("Education")
    fits(page, "code")
    page.locator("input[type=file]").set_input_files(
        {"name": "a.xlsx", "mimeType": "", "buffer": b"no"}
    )
    expect(page.get_by_role("alert")).to_contain_text("The sheet")


def test_reviewing_by_keyboard_while_the_server_goes_away(page, home):
    with ExitStack() as stack:
        server = stack.enter_context(serving(home, models="bill-topics"))
        server.post("/feedback", model="bill-topics", items=[{"text": text} for text in BILLS])
        page.goto(f"{server.url}/#review")
        page.get_by_label("Who is labelling?").fill("ana")
        page.keyboard.press("Enter")
        text, status = page.locator(".text"), page.get_by_role("status")
        first = text.inner_text()
        page.keyboard.press("a")
        expect(text).not_to_have_text(first)
        expect(status).to_contain_text("saved as")
        fits(page, "review")
        assert [row[0] for row in stored(home, "bill-topics") if row[1]] == [first]
        page.keyboard.press("u")
        expect(text).to_have_text(first)
        assert stored(home, "bill-topics") == {(bill, None, "") for bill in BILLS}
        page.keyboard.press("s")
        expect(text).not_to_have_text(first)
        second = text.inner_text()

        server.process.kill()
        server.process.wait()
        page.keyboard.press("c")
        page.get_by_label("Search labels").fill("601")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("Not saved")
        expect(text).to_have_text(second)
        stack.enter_context(serving(home, models="bill-topics", port=server.port))
        click(page, "Retry")
        expect(status).to_contain_text("saved as Higher Education")
        assert {row for row in stored(home, "bill-topics") if row[1]} == {(second, "601", "ana")}


def test_two_coders_share_only_the_overlap(site):
    texts = dict(topic_rows(200))
    site.post("/feedback", model="policy-areas", items=[{"text": text} for text in texts])

    def handed(coder):
        reply = site.post("/review", model="policy-areas", coder=coder, count=100).json()
        return {each["text"] for each in reply["texts"]}

    with ThreadPoolExecutor(2) as threads:
        ana, bo = threads.map(handed, ["ana", "bo"])
    assert len(ana) == len(bo) == 100
    assert 12 <= len(ana & bo) <= 38
    assert not handed("cy") & ana & bo
    assert handed("ana") == ana
    foreign = site.client.post(
        "/review", json={"model": "joy", "coder": "x"}, headers={"Origin": "null"}
    )
    assert "CLASSMARK_ADMIN_KEYS" in problem(foreign, 403)


def test_models_and_their_history_behind_a_key(page, run, home, tmp_path):
    topics = {"<i>one</i>": "red green blue", "two": "cat dog bird"}
    run("train", write_csv(tmp_path / "a.csv", topic_rows(90, topics=topics)), "--name", "m")
    run(
        "feedback",
        "import",
        "m",
        write_csv(tmp_path / "b.csv", [("zorbly quenth", "two"), ("wug", "<i>one</i>")]),
    )
    run("retrain", "m")
    with serving(home, models="m", admin_keys="sesame") as server:
        page.goto(f"{server.url}/#models")
        for key, reason in (("wrong", "takes a key"), ("sesame", "not accepted")):
            expect(page.locator("#key-reason")).to_contain_text(reason)
            page.get_by_label("API key", exact=True).fill(key)
            page.keyboard.press("Enter")
        expect(page.locator("main")).to_contain_text("Version 2 of m is in production")
        expect(page.locator("main")).to_contain_text("learnt 2 of 2 corrections")
        expect(page.locator(".figures dd")).to_have_text(["2", "0", "0", "100%"])
        expect(page.locator("tbody tr")).to_have_count(2)
        fits(page, "models")
        page.get_by_role("link", name="Try it").click()
        page.get_by_label("Type or paste a text").fill("red green")
        expect(page.locator(".verdict")).to_have_text("<i>one</i>")


def test_the_docs_need_no_network(page, site):
    page.goto(f"{site.url}/docs")
    expect(page.locator(".opblock-summary-path", has_text="/explain")).to_be_visible()
    assert "unsafe" not in site.client.get("/").headers["content-security-policy"]


def test_an_autoencoder_s_tree_is_drawn(page, run, home, tmp_path):
    data = write_csv(tmp_path / "rows.csv", topic_rows())
    run("train", data, "--name", "phrases", "--learner", "autoencoder")
    with serving(home, models="phrases") as server:
        page.goto(server.url)
        text = "annual wheat funds <b>for</b> dairy cattle"
        page.get_by_label("Type or paste a text").fill(text)
        expect(page.locator(".text")).to_have_text(text)
        (reply,) = server.predictions("/explain", model="phrases", text=text)
        tree = reply["explanation"]["tree"]
        expect(page.locator(".phrase")).to_have_count(len(tree))
        words = [text[node["start"] : node["end"]] for node in tree if not node["children"]]
        assert page.locator(".phrase bdi").all_text_contents() == words
        share = tree[-1]["probabilities"][reply["label"]]
        expect(page.locator(".phrase > span").first).to_have_text(f"{share:.0%}")
        fits(page, "tree")


def test_a_page_s_fields_are_shown_and_corrected(page, home):
    Registry().promote(Registry().add(shop.artifact(), card, {}), "For the test.")
    product = shop.NEW[0]
    with serving(home, models="shop") as server:
        page.goto(server.url)
        page.get_by_label("Type or paste a text").fill(product["html"])
        expect(page.get_by_label("code", exact=True)).to_have_value(product["code"])
        fits(page, "fields")
        page.get_by_label("item").fill("not on the page")
        click(page, "Save these")
        expect(page.get_by_role("alert")).to_contain_text("Not saved")
        page.get_by_label("item").fill("")
        click(page, "Save these")
        expect(page.get_by_role("status")).to_contain_text(f"Saved as {product['code']}")
    ((_, answer, _),) = stored(home, "shop")
    assert product["code"] in answer


def test_examples_suit_the_task(page, home):
    for name in ("senses", "value"):
        made = test_every_kind.MAKERS[name]().amended(name=name)
        Registry().promote(Registry().add(made, card, {}), "For the test.")
    with serving(home, models="senses,value") as server:
        page.goto(server.url)
        expect(page.locator(".text")).to_have_text("farm plant")
        page.get_by_label("Model").select_option("value")
        expect(page.get_by_role("heading", name="No value")).to_be_visible()
        expect(page.locator(".examples")).to_have_count(0)
